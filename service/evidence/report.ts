import { evidenceRefs } from '../../core/evidence/gaps.js';
import type { Reader } from '../../core/report/reader.js';
import { reportOn } from '../../core/report/report.js';
import type { Actor } from '../../core/schemas/fields.js';
import type { Report } from '../../core/schemas/report.js';
import type { NamedActor } from '../../core/schemas/views.js';
import { branchOf, type RunState, rootOf } from '../../core/state/run.js';
import { Viewer } from '../access/viewer.js';
import { type Context, readRun, readTree } from '../context.js';

/** A busy run can add a little between two looks. After this many, the report says what it lacks. */
const ROUNDS = 4;

/** The report is a pure function of the events. This runs it to learn what content it wants, fetches that, and runs it again. */
export async function getReport(context: Context, runId: string): Promise<Report> {
  const { content, identities } = context.trail;
  const found = new Map<string, string | undefined>();
  const names = new Map<string, NamedActor>();
  const lost = new Map<string, Set<string>>();
  const rootId = await readRun(context, runId, (run) => {
    new Viewer(context, run).requireReader();
    return rootOf(run);
  });
  for (let round = 1; ; round++) {
    const [wanted, unnamed] = [new Map<string, Set<string>>(), new Map<string, Actor>()];
    const want = (id: string, digest: string): void => {
      if (!wanted.get(id)?.add(digest)) wanted.set(id, new Set([digest]));
    };
    const reader: Reader = {
      json(id, ref) {
        const json = ref && found.get(ref.digest);
        if (ref && json === undefined && !found.has(ref.digest)) want(id, ref.digest);
        return json;
      },
      name(actor) {
        if (!names.has(actor.id)) unnamed.set(actor.id, actor);
        return names.get(actor.id) ?? { ...actor, name: actor.id };
      },
    };
    const report = await readTree(context, rootId, (tree: RunState[]) => {
      if (round === 1)
        for (const run of branchOf(tree, runId)) for (const digest of evidenceRefs(run)) want(run.id, digest);
      return reportOn(runId, tree, reader, lost, Date.now());
    });
    if (wanted.size + unnamed.size === 0 || round === ROUNDS) return report;

    for (const [id, actor] of unnamed) names.set(id, await identities.name(actor));
    const fetching = [...wanted].map(async ([id, digests]) => {
      const salvaged = await content.salvage(id, [...digests]);
      const mask = await (await Viewer.of(context, id)).open();
      for (const digest of digests)
        found.set(digest, salvaged.found.has(digest) ? mask(salvaged.found.get(digest) as string) : undefined);
      lost.set(id, new Set([...(lost.get(id) ?? []), ...salvaged.lost]));
    });
    await Promise.all(fetching);
  }
}
