import { defineWorkflow, OperationFailed } from 'ledgerun/workflow';

export const flow = defineWorkflow(async (run) => {
  const { turns } = JSON.parse((await run.start()).input);
  const unlessRefused = (error) => (error instanceof OperationFailed ? null : Promise.reject(error));
  for (const calls of turns)
    await Promise.all(calls.map(({ tool, args }) => run.tool(tool, args).catch(unlessRefused)));
  return 'Done.';
});
