import type { TelemetrySettings } from '../../core/definitions/telemetry.js';
import type { Log } from '../../core/log.js';
import { cursorOf, moveCursor, readTail } from '../../trail/queries/tail.js';
import { slices } from '../../trail/store/database.js';
import type { Trail } from '../../trail/trail.js';
import { RUNTIME_VERSION } from '../../trail/versions.js';
import { keyValues, spansOf } from './spans.js';

type Otlp = NonNullable<TelemetrySettings['otlp']>;

const CURSOR = 'spans';
const TIMEOUT_MS = 5000;
const PAGES_AT_ONCE = 10;

/** Spans begin with the journal as it is when they are first switched on. */
export async function spansCursor(trail: Trail): ReturnType<typeof cursorOf> {
  return cursorOf(trail.database.sql, CURSOR, { place: (await trail.log.checkpoint()).size, seq: 0 });
}

/** The cursor moves once the collector has the spans. So none is lost, and only a crash just then sends some twice. */
export async function exportSpans(trail: Trail, otlp: Otlp, log: Log): Promise<void> {
  const { sql } = trail.database;
  for (let page = 0; page < PAGES_AT_ONCE; page++) {
    const from = await spansCursor(trail);
    const tail = (from.until ?? 0) < Date.now() ? await readTail(trail, from, spansOf) : undefined;
    const claimed = { ...from, until: Date.now() + TIMEOUT_MS };
    if (!tail || !(await moveCursor(sql, CURSOR, from, claimed))) return;
    let to = from;
    try {
      if (tail.made.length > 0) await send(tail.made, otlp, log);
      to = tail.to;
    } finally {
      // A claim that was kept would hold up the last try of a process that stops.
      await moveCursor(sql, CURSOR, claimed, to);
    }
  }
}

async function send(spans: object[], otlp: Otlp, log: Log): Promise<void> {
  const resource = { attributes: keyValues({ 'service.name': process.env.OTEL_SERVICE_NAME || 'ledgerun' }) };
  const { status, ok, body } = await fetch(`${otlp.url.replace(/\/$/, '')}/v1/traces`, {
    method: 'POST',
    headers: { ...otlp.headers, 'content-type': 'application/json' },
    body: JSON.stringify({
      resourceSpans: [{ resource, scopeSpans: [{ scope: { name: 'ledgerun', version: RUNTIME_VERSION }, spans }] }],
    }),
    redirect: 'error',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await body?.cancel();
  if (status === 413 && spans.length > 1)
    for (const half of slices(spans, Math.ceil(spans.length / 2))) await send(half, otlp, log);
  // OTLP forbids sending these again, and they would hold up all later spans.
  else if (status === 400 || status === 413)
    log.error({ spans: spans.length }, `The collector answered ${status}, so these spans are dropped.`);
  else if (!ok) throw new Error(`The collector answered ${status}.`);
}
