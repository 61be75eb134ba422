import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundleOption } from '@temporalio/worker';
import { allAgents, type Config } from '../../core/definitions/config.js';
import { LedgerunError, messageOf } from '../../core/errors.js';

const built = (file: string): string => fileURLToPath(new URL(`../../workflows/${file}`, import.meta.url));

/** The bundle that is built with the package, unless the config has workflows of its own to add. */
export async function workflowBundle(
  config: Config,
  failureConverterPath: string | undefined,
): Promise<WorkflowBundleOption> {
  const own = allAgents(config).flatMap(({ workflow }) => workflow ?? []);
  if (own.length === 0) return { codePath: built('bundle.js') };
  const path = resolve(config.workflows ?? '');
  if (!config.workflows || !existsSync(path)) {
    throw new LedgerunError(
      'setup',
      `No module exports the workflow "${own[0]}". Set the config's \`workflows\` to it, such as './workflows.ts'.`,
    );
  }

  const folder = mkdtempSync(join(tmpdir(), 'ledgerun-bundle-'));
  const entry = join(folder, 'entry.mjs');
  const exported = (names: string[], from: string): string =>
    `export { ${[...new Set(names)]} } from ${JSON.stringify(from)};\n`;
  // Naming each makes a missing one an error now, and not a run that never starts.
  writeFileSync(
    entry,
    `export * from ${JSON.stringify(path)};\n${exported(own, path)}${exported(['ledgerunAgent'], built('index.js'))}`,
  );
  const problems: string[] = [];
  const sdk = dirname(createRequire(import.meta.url).resolve('@temporalio/workflow/package.json'));
  try {
    return await bundleWorkflowCode({
      workflowsPath: entry,
      failureConverterPath,
      // The SDK and our own code are shared by all runs. The user's modules are not.
      preloadModules: [built('preload.js')],
      logger: new DefaultLogger('ERROR', ({ message }) => void problems.push(message)),
      // The user's workflows get the ledgerun that runs them, and its copy of Temporal's SDK.
      webpackConfigHook: (webpack) => {
        const alias = {
          ...webpack.resolve?.alias,
          'ledgerun/workflow$': built('index.js'),
          '@temporalio/workflow$': sdk,
        };
        const modules = [...(webpack.resolve?.modules ?? []), resolve(sdk, '../..')];
        return { ...webpack, resolve: { ...webpack.resolve, alias, modules } };
      },
    });
  } catch (error) {
    // Webpack's report lists every module, and then every folder in which it looked.
    const report = /^ERROR.*(\n(?!resolve |webpack |ERROR).*){0,12}/m.exec(
      stripVTControlCharacters(problems.join('\n')),
    )?.[0];
    throw new LedgerunError('setup', `${path} cannot be bundled. ${report || messageOf(error)}`, { cause: error });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
