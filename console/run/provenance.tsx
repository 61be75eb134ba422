import dagre from '@dagrejs/dagre';
import { type JSX, useMemo } from 'react';
import type { Report } from '../../core/schemas/report.js';
import { toneOf } from '../../core/text/tone.js';
import { safe } from '../../core/text/visible.js';
import { Empty, Notice, When } from '../parts/basics.js';
import { to } from '../place.js';
import { type Of, useReport } from './report.js';

const [WIDTH, HEIGHT, MOST] = [200, 48, 150];

export function Provenance(of: Of): JSX.Element {
  return <When loaded={useReport(of)}>{(report) => <Graph report={report} />}</When>;
}

function layOut({ sources, artifacts, checks, claims }: Report) {
  const cited = new Set([
    ...artifacts.flatMap(({ derivedFrom }) => derivedFrom),
    ...claims.flatMap(({ evidence }) => evidence.map(({ id }) => id)),
  ]);
  const origins = new Map(artifacts.map(({ id, derivedFrom }) => [id, derivedFrom]));
  const all = [
    ...sources
      .filter(({ id, name }) => name || cited.has(id))
      .map(({ id, name, tool }) => ({ id, label: name ?? tool, kind: 'source', tone: 'plain', from: [] })),
    ...artifacts.map(({ id, name, number, previous, derivedFrom, undone }) => ({
      id,
      label: `${name}@${number}`,
      kind: undone ? 'artifact, undone' : 'artifact',
      tone: 'live',
      // What the version before came from is reached through that, so it gets no line of its own.
      from: [previous, ...derivedFrom.filter((origin) => !origins.get(previous ?? '')?.includes(origin))],
    })),
    ...checks.map(({ id, name, status, tested }) => ({
      id,
      label: name ?? '',
      kind: `check, ${status}`,
      tone: toneOf(status),
      from: tested,
    })),
    ...claims.map(({ id, statement, verdict, evidence }) => ({
      id,
      label: statement ?? '',
      kind: `claim, ${verdict}`,
      tone: toneOf(verdict),
      from: evidence.map((one) => one.id),
    })),
  ];
  const nodes = all.slice(0, MOST);
  const graph = new dagre.graphlib.Graph()
    .setGraph({ rankdir: 'LR', nodesep: 16, ranksep: 56, marginx: 4, marginy: 4 })
    .setDefaultEdgeLabel(() => ({}));
  for (const { id } of nodes) graph.setNode(id, { width: WIDTH, height: HEIGHT });
  for (const { id, from } of nodes)
    for (const origin of from) if (origin && graph.hasNode(origin)) graph.setEdge(origin, id);
  if (nodes.length > 0) dagre.layout(graph);
  return { graph, nodes, left: all.length - nodes.length };
}

function Graph({ report }: { report: Report }): JSX.Element {
  const { graph, nodes, left } = useMemo(() => layOut(report), [report]);
  if (nodes.length === 0) return <Empty title="Its tools recorded no source, artifact or check." />;
  const { width, height } = graph.graph();
  return (
    <>
      {left > 0 && <Notice>{left} more records are not drawn.</Notice>}
      <div className="card graph">
        <svg width={width} height={height}>
          <title>What came from what, from left to right</title>
          {graph.edges().map(({ v, w }: { v: string; w: string }) => {
            const [a, b] = [graph.node(v), graph.node(w)];
            const [start, end] = [a.x + WIDTH / 2, b.x - WIDTH / 2];
            return <path key={v + w} d={`M${start} ${a.y}C${start + 30} ${a.y} ${end - 30} ${b.y} ${end} ${b.y}`} />;
          })}
          {nodes.map(({ id, label, kind, tone }) => {
            const [x, y] = [graph.node(id).x - WIDTH / 2, graph.node(id).y - HEIGHT / 2];
            return (
              <a key={id} href={to(`runs/${report.run.id}/report`, { item: id })} className={tone}>
                <title>{safe(label)}</title>
                <rect x={x} y={y} width={WIDTH} height={HEIGHT} rx={6} />
                <text x={x + 10} y={y + 18} className="kind">
                  {kind}
                </text>
                <text x={x + 10} y={y + 37}>
                  {safe(label.length > 24 ? `${label.slice(0, 23)}…` : label)}
                </text>
              </a>
            );
          })}
        </svg>
      </div>
    </>
  );
}
