import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { unescape as percentDecoded } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import { type Config, defineConfig } from '../core/definitions/config.js';
import { isLedgerunError, LedgerunError, messageOf } from '../core/errors.js';
import { versionOf } from '../trail/versions.js';

const ENTRY_POINTS = {
  'ledgerun/testing': './testing/index.js',
  'ledgerun/client': '../client/index.js',
  ledgerun: '../index.js',
};

const STORE_SETTINGS = ['LEDGERUN_DATABASE_URL', 'LEDGERUN_KEY_FILE', 'LEDGERUN_DATA'];

export async function loadConfig(file: string): Promise<Config> {
  const path = resolve(file);
  if (!existsSync(path)) {
    throw new LedgerunError(
      'setup',
      `There is no ${path}. Make one with \`ledgerun init\`, or name yours with --config.`,
    );
  }
  // The config is given the ledgerun that runs it, wherever that is installed.
  const alias = Object.fromEntries(
    Object.entries(ENTRY_POINTS).map(([name, entry]) => [name, fileURLToPath(new URL(entry, import.meta.url))]),
  );
  try {
    const before = { ...process.env };
    const loader = createJiti(path, { alias, interopDefault: false, tsconfigPaths: true });
    const module = await loader.import<{ default?: Config }>(path);
    const moved = STORE_SETTINGS.filter((name) => (process.env[name] || '') !== (before[name] || ''));
    if (moved.length > 0)
      throw new LedgerunError(
        'invalid',
        `It sets ${moved.join(' and ')}, as by reading a .env file. Commands that load no config, such as \`restore\`, would then use another store. Set that in the environment: set -a; . ./.env; set +a`,
      );
    if (!module.default)
      throw new LedgerunError('invalid', 'End it with: export default defineConfig({ agents: [ … ] })');
    const config = defineConfig(module.default);
    return {
      ...config,
      file: path,
      otlp: withOtlpEnv(config.otlp),
      workflows: config.workflows && resolve(path, '..', config.workflows),
      version: config.version ?? versionOf(readFileSync(path, 'utf8')),
    };
  } catch (error) {
    throw new LedgerunError('setup', `${path} cannot be loaded. ${explain(error)}`, { cause: error });
  }
}

/** OpenTelemetry's standard variables fill in what the config leaves out. */
function withOtlpEnv(otlp: Config['otlp']): Config['otlp'] {
  const { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_HEADERS: list = '' } = process.env;
  const url = otlp?.url ?? endpoint;
  const pairs = [...list.matchAll(/([^,=\s]+)\s*=([^,]*)/g)].map(([, name, value = '']) => [
    name,
    percentDecoded(value.trim()),
  ]);
  return url ? { url, headers: otlp?.headers ?? Object.fromEntries(pairs) } : undefined;
}

function explain(error: unknown): string {
  const message = messageOf(error);
  if (isLedgerunError(error)) return message;
  const missing = /Cannot find (?:module|package) '((?:@[\w.-]+\/)?\w[\w.-]*)/.exec(message)?.[1];
  if (missing) return `It needs the package ${missing}. Install it: npm install ${missing}`;
  const place = /^\s+at (?!.*(?:node_modules|node:)).*?([^\s(]+:\d+:\d+)/m.exec(
    (error as Error | undefined)?.stack ?? '',
  )?.[1];
  return `${message.replace(/\s*\n\s*/g, ' ')}${place ? ` (${place})` : ''}`;
}
