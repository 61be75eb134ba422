import type { Config } from '../../core/definitions/config.js';
import type { Log } from '../../core/log.js';
import { exportSpans, spansCursor } from '../../service/telemetry/otlp.js';
import { tally } from '../../service/telemetry/tally.js';
import { Webhooks } from '../../service/telemetry/webhooks.js';
import { Courier } from '../../service/temporal/courier.js';
import type { Trail } from '../../trail/trail.js';
import type { Cleanup } from '../cleanup.js';
import { repeat, repeatToTheEnd } from './repeat.js';

const POLL_MS = 1000;
const PAGES_AT_ONCE = 10;

/** Follows the journal for the overview, webhooks and spans. Any number of processes may. */
export async function keepTelemetry(trail: Trail, config: Config, log: Log, cleanup: Cleanup): Promise<void> {
  const { otlp } = config;
  cleanup.add(
    repeat('count for the overview', POLL_MS, log, async () => void (await tally(trail, config, PAGES_AT_ONCE))),
  );
  const webhooks = new Webhooks(trail.journal, config);
  // A courier of their own, so that a slow receiver holds up no run.
  const courier = new Courier(trail, { webhook: (_, errand) => webhooks.deliver(errand) }, log);
  cleanup.add(repeat('send webhooks', POLL_MS, log, () => courier.deliverDue()));
  cleanup.add(() => courier.stop());
  if (!otlp) return;
  await spansCursor(trail);
  cleanup.add(repeatToTheEnd('export spans', POLL_MS, log, () => exportSpans(trail, otlp, log)));
}
