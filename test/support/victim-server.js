// A server that is killed while a launched process's call is out.
import { createLog, listen, startRuntime } from 'ledgerun/worker';
import { adder } from './crash-agents.js';

const { store, address, idempotent } = JSON.parse(process.argv[2]);
const listener = await listen('127.0.0.1', 0);
const config = { agents: [adder(() => process.kill(process.pid, 'SIGKILL'), { idempotent })] };
await startRuntime({ config, store, temporal: { address }, work: false, listener, log: createLog('error') });
console.log(listener.url);
