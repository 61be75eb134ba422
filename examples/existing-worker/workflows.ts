import { proxyActivities } from '@temporalio/workflow';
import { defineWorkflow } from 'ledgerun/workflow';
import type * as activities from './activities.js';
import type { payInvoice, readInvoice } from './ledgerun.config.js';

// The workflow of the sub-agent, which uses the built-in loop.
export { ledgerunAgent } from 'ledgerun/workflow';

const { ledgerAccount } = proxyActivities<typeof activities>({ startToCloseTimeout: '10s' });

/** A workflow that the team had before. ledgerun leaves it alone. */
export function accountFor(category: string): Promise<string> {
  return ledgerAccount(category);
}

export const settleInvoice = defineWorkflow<typeof readInvoice | typeof payInvoice>(async (run) => {
  const { input } = await run.start();
  const invoice = await run.tool('read_invoice', { id: String(input) });
  const [category, check] = await Promise.all([
    run.model(`Name the category of: ${JSON.stringify(invoice)}`),
    run.agent('checker', invoice.payee),
  ]);
  const account = await ledgerAccount(category);

  const { approved, reason } = await run.approve({
    summary: `Book invoice ${invoice.id} to ${account}`,
    details: { check },
  });
  if (!approved) return { paid: false, reason };
  const { payment } = await run.tool('pay_invoice', { id: invoice.id, usd: invoice.usd });
  return { paid: true, payment, account };
});
