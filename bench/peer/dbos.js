import { DBOS } from '@dbos-inc/dbos-sdk';

let made = 0;
const workflow = DBOS.registerWorkflow(
  async ({ steps, resultBytes }) => {
    for (let step = 1; step <= steps; step++) {
      const work = async () => {
        made++;
        return `Order ${step} has shipped. `.repeat(resultBytes).slice(0, resultBytes);
      };
      await DBOS.runStep(work, { name: 'step' });
    }
  },
  { name: 'bench' },
);
DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.argv[2], runAdminServer: false, logLevel: 'error' });
await DBOS.launch();

process.on('message', async (workload) => {
  made = 0;
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: workload.runs }, () => workflow(workload)));
  process.send({ made, seconds: (performance.now() - startedAt) / 1000 });
});
process.on('disconnect', () => process.exit());
process.send('ready');
