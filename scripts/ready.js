// Installs and builds whatever is missing. Plain JavaScript, since it must run before anything is installed.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));
const read = (path) => readFileSync(path, 'utf8');
const say = (text) => process.stderr.write(`${text}\n`);

function fail(message) {
  say(message);
  process.exit(1);
}

function run(program, args, fix) {
  if (spawnSync(program, args, { stdio: ['ignore', 2, 2] }).status !== 0) fail(fix);
}

/** Does `work` unless `stamp` says that it was done for these very inputs. */
async function unlessDone(stamp, inputs, work) {
  const digest = createHash('sha256').update(inputs.join('\0')).digest('hex');
  if (existsSync(stamp) && read(stamp) === digest) return;
  await work();
  writeFileSync(stamp, digest);
}

async function install() {
  // Whoever ran `npm ci` themselves has all that this would fetch.
  if (spawnSync('npm', ['ls', '--include=dev']).status === 0) return;
  say('Installing packages.');
  run('npm', ['ci', '--include=dev'], 'Installing failed. npm has given the cause above.');
}

async function build() {
  say('Building ledgerun.');
  rmSync('dist', { recursive: true, force: true });
  run(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], 'The build failed.');
  chmodSync('dist/cli/main.js', 0o755);
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const workflowsPath = join(process.cwd(), 'dist/workflows/agent-workflow.js');
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    preloadModules: [join(process.cwd(), 'dist/workflows/preload.js')],
    logger: new DefaultLogger('ERROR'),
  });
  writeFileSync('dist/workflows/bundle.js', code);
  await (await import('vite')).build({
    root: 'console',
    base: './',
    logLevel: 'error',
    build: { outDir: '../dist/console', assetsInlineLimit: 0 },
  });
}

if (Number.parseInt(process.versions.node, 10) < 26) fail(`This is Node ${process.version}. Install Node 26 or newer.`);

const lock = read('package-lock.json');
// npm's own `prepare` comes after its install.
if (!process.argv.includes('--installed')) await unlessDone('node_modules/.ledgerun-ready', [lock], install);

const sources = [...JSON.parse(read('tsconfig.build.json')).include, 'console']
  .flatMap((path) =>
    path.endsWith('.ts') ? path : readdirSync(path, { recursive: true }).map((file) => join(path, file)),
  )
  .filter((path) => /\.(tsx?|css|html|svg)$/.test(path));
if (process.argv.includes('--rebuild')) rmSync('dist/.ready', { force: true });
await unlessDone('dist/.ready', [lock, ...sources, ...sources.map(read)], build);
