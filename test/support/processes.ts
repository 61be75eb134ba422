import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const bin = `${root}dist/cli/main.js`;

// A developer's own settings must not point a test at their servers.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(TEMPORAL_|OTEL_|LEDGERUN_(?!TEMPORAL_CLI))/.test(name),
);

export function startNode(args, { env, input = '', ...options } = {}) {
  const child = spawn(process.execPath, args, { env: { ...Object.fromEntries(inherited), ...env }, ...options });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  child.stdin.end(input);
  const exited = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  const firstLine = once(createInterface(child.stdout), 'line').then(([line]) => line);
  return {
    child,
    output,
    exited,
    ready: () => Promise.race([firstLine, exited.then(() => Promise.reject(new Error(`It exited: ${output.stderr}`)))]),
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
  };
}

export const ledgerun = (args, options) => startNode([bin, ...args], options).exited;
