import type { Command } from 'commander';
import type { TokenOptions } from '../local/tokens.js';
import { type Common, command, repeated, urlOf } from '../options.js';
import { print } from '../output/text.js';

// These open the store, which the other commands should not have to wait for.
const store = () => import('../local/tokens.js');

export function addIdentityCommands(program: Command): void {
  const tokens = program.command('tokens').description('manage API tokens, directly in the store');
  command(tokens, 'create <name>', 'make a token for a person or service, and print it once')
    .option('--tenant <name>', 'whose runs it sees', 'default')
    .option(
      '--role <role>',
      'launcher (the default), viewer, reader, revealer, approver, settler, budget, auditor, delegate, admin, or your own; may be repeated',
      repeated,
    )
    .option('--service', 'it is for a program, not a person')
    .option('--expires <duration>', 'such as 12h, or never', '90d')
    .option('--purpose <text>', 'bind it to runs of this purpose; may be repeated', repeated)
    .option('--also-in <tenant>', "let it act in another tenant too, or in all with '*'; may be repeated", repeated)
    .action(async (name: string, options: TokenOptions) => (await store()).createToken(name, options));
  command(tokens, 'list', 'list tokens').action(async (options: Common) => (await store()).listTokens(options));
  command(tokens, 'revoke <id>', 'make a token useless').action(async (id: string, options: Common) =>
    (await store()).revokeToken(id, options),
  );

  const tenants = program.command('tenants').description('list and begin tenants, directly in the store');
  command(tenants, 'list', 'list tenants', { isDefault: true }).action(async (options: Common) =>
    (await store()).listTenants(options),
  );
  command(tenants, 'create <name>', "begin a tenant, and print its admin's token")
    .option('--admin <name>', 'whose token it is', 'admin')
    .action(async (tenant: string, options: Common & { admin: string }) =>
      (await store()).createToken(options.admin, { ...options, tenant, role: ['admin'], expires: '90d' }),
    );

  command(program, 'login', "sign in at the server's OIDC issuer, and print a token for LEDGERUN_TOKEN").action(
    async (options: Common) => {
      const token = await (await import('../local/login.js')).login(urlOf(options));
      print(options, { token }, () => token);
    },
  );
}
