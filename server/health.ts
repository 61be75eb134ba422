import { Hono } from 'hono';
import { isLedgerunError } from '../core/errors.js';
import type { Service } from '../service/context.js';
import { requireCurrentKeys } from '../trail/keys/key-file.js';

/** For a load balancer or an orchestrator. Temporal may be down, since the outbox waits for it. */
export function health(service: Service): Hono {
  return new Hono()
    .get('/healthz', (exchange) => exchange.text('ok'))
    .get('/readyz', async (exchange) => {
      const obstacle = await obstacleOf(service);
      return exchange.text(obstacle ?? 'ok', obstacle ? 503 : 200);
    });
}

async function obstacleOf({ trail, closing, hasLease }: Service): Promise<string | undefined> {
  try {
    await requireCurrentKeys(trail.database.sql, trail.keyring);
  } catch (error) {
    return isLedgerunError(error) ? 'Its key file is out of date.' : 'The store does not answer.';
  }
  if (closing.aborted) return 'It is stopping.';
  return hasLease() ? undefined : 'The store takes no writes.';
}
