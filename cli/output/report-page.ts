import { html, raw } from 'hono/html';
import type { Item } from '../../core/report/items.js';
import type { Section } from '../../core/report/outline.js';
import { toneOf } from '../../core/text/tone.js';
import { safe, safeLines } from './text.js';

const STYLE = `
:root { color-scheme: light dark; --line: light-dark(#dde1e6, #30363d); --dim: light-dark(#57606a, #9aa4af);
  --good: light-dark(#116329, #56d364); --bad: light-dark(#b3261e, #ff7b72); --open: light-dark(#8a5a00, #e3b341); }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; } h3 { font-size: 1em; font-weight: 500; margin: 0; }
nav a { color: inherit; margin-right: .9rem; white-space: nowrap; display: inline-block; }
article { border-top: 1px solid var(--line); padding: .55rem 0; }
dl { display: grid; grid-template-columns: 7.5rem 1fr; gap: 0 .75rem; margin: .25rem 0 0; font-size: .9em; }
dt, nav, section > p { color: var(--dim); } dd { margin: 0; }
pre { font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; margin: .5rem 0 0; padding: .25rem .75rem; border-left: 3px solid var(--line); }
b { border: 1px solid; border-radius: 4px; padding: 0 .4em; margin-right: .5em; font-size: .85em; white-space: nowrap; }
.good { color: var(--good); } .bad { color: var(--bad); } .open { color: var(--open); }`;

/** One file that loads nothing and runs nothing. The template escapes every value. */
export function reportPage(runId: string, sections: Section[]): string {
  return String(html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Report on ${runId}</title><style>${raw(STYLE)}</style>
<main><h1>Report on ${runId}</h1>
<nav>${sections.map(({ title }, index) => html`<a href="#s${index}">${title}</a>`)}</nav>
${sections.map(({ title, note, items }, index) => html`<section id="s${index}"><h2>${title}</h2>${note && html`<p>${note}</p>`}${items.map(article)}</section>\n`)}
</main></html>`);
}

function article({ id, mark, title, facts = [], diff, text }: Item): unknown {
  const rows = facts.flatMap(([label, value]) => (value ? [html`<dt>${label}</dt><dd>${safe(value)}</dd>`] : []));
  const line = (one: string): unknown =>
    html`<span class="${one[0] === '+' ? 'good' : one[0] === '-' ? 'bad' : ''}">${one}\n</span>`;
  const parts = [
    title && html`<h3>${mark && html`<b class="${toneOf(mark)}">${mark}</b>`}${safe(title)}</h3>`,
    rows.length > 0 && html`<dl>${rows}</dl>`,
    diff && html`<pre>${safeLines(diff).split('\n').map(line)}</pre>`,
    text && html`<pre>${safeLines(text)}</pre>`,
  ];
  return html`<article${id && html` id="${id}"`}>${parts.filter(Boolean)}</article>\n`;
}
