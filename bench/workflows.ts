import { defineWorkflow } from 'ledgerun/workflow';

export const steps = defineWorkflow(async (run) => {
  const { steps: count, tool, resultBytes } = JSON.parse((await run.start()).input as string);
  for (let step = 1; step <= count; step++) await run.tool(tool, { step, resultBytes });
});
