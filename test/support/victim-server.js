// A server that is killed while a launched process's call is out.
import { createLog, listen, startRuntime } from 'ledgerun/worker';
import { adder } from './crash-agents.js';

const { store, address, idempotent, hangs } = JSON.parse(process.argv[2]);
const listener = await listen('127.0.0.1', 0);
const run = () => (hangs ? new Promise(() => {}) : process.kill(process.pid, 'SIGKILL'));
const config = { agents: [adder(run, { idempotent })] };
await startRuntime({ config, store, temporal: { address }, work: false, listener, log: createLog('error') });
console.log(listener.url);
