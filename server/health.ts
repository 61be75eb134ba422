import { Hono } from 'hono';
import type { Service } from '../service/context.js';

/** For a load balancer or an orchestrator. Temporal may be down, since the outbox waits for it. */
export function health({ trail, closing }: Service): Hono {
  return new Hono()
    .get('/healthz', (exchange) => exchange.text('ok'))
    .get('/readyz', async (exchange) => {
      const hasStore = await trail.database.execute('select 1', []).then(
        () => true,
        () => false,
      );
      return hasStore && !closing.aborted
        ? exchange.text('ok')
        : exchange.text(hasStore ? 'It is stopping.' : 'The store does not answer.', 503);
    });
}
