import { createLog, startRuntime } from 'ledgerun/worker';
import { plannedConfig } from './planned-agents.js';

const { store, address, url } = JSON.parse(process.argv[2]);
await startRuntime({ config: plannedConfig(url), store, temporal: { address }, work: true, log: createLog('error') });
console.log('ready');
