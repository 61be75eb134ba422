import { type Info, parse } from 'csv-parse/sync';
import type { LogEntry } from '../../core/crosscheck.js';
import { LedgerunError, messageOf } from '../../core/errors.js';
import { isTooDeep, parseExactly } from '../../core/json.js';
import { limits } from '../../core/limits.js';
import { readBytes } from '../../replay/files.js';

const USUAL = {
  requestId: ['requestid', 'xrequestid', 'vendorrequestid', 'reqid'],
  key: ['idempotencykey', 'xidempotencykey'],
  callId: ['xactioncall', 'callid'],
  status: ['status', 'statuscode', 'httpstatus', 'responsestatus', 'outcome', 'result'],
};
const FLAGS = { requestId: '--request-id', key: '--key', callId: '--call-id', status: '--status' };
const ID_COLUMNS = ['requestId', 'key', 'callId'] as const;
const DELIMITERS = [',', ';', '\t', '|'];
const LIST = /^(data|records|items|events|entries|logs|results)$/i;
const HEADER_ROWS = 50;

type Column = keyof typeof USUAL;
export type Columns = Partial<Record<Column, string>>;
type Row = Pick<LogEntry, 'line' | 'fields'>;

const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** Reads a vendor's log: CSV, JSON or JSON Lines. */
export function readAuditLog(file: string, named: Columns): LogEntry[] {
  const text = new TextDecoder().decode(readBytes(file, limits.auditLogBytes, 'Export a shorter period.'));
  if (!text.trim()) throw invalid('The log is empty.');
  if (text.includes('\0')) throw invalid(`${file} is not UTF-8 text. Save it as "CSV UTF-8", or as JSON.`);
  const { names, rows } =
    /\.(jsonl?|ndjson)$/i.test(file) || /^\s*(\{|\[\s*[{\]])/.test(text) ? fromJson(text, named) : fromCsv(text, named);
  if (rows.length === 0) return [];
  const columns = choose(names, named);
  return rows
    .map(({ line, fields }) => {
      const [requestId, key, callId, status] = (['requestId', 'key', 'callId', 'status'] as const).map((column) => {
        const name = columns[column];
        const value = textOf(name === undefined ? undefined : fields[name])
          .trim()
          .replace(/^"(.*)"$/, '$1');
        if (column !== 'status' && /^\d[.,]\d+E\+\d+$/i.test(value))
          throw invalid(
            `Line ${line} has the id ${value}, which a spreadsheet has rounded. Use the vendor's own export.`,
          );
        return /^(|:?-+:?|n\/?a|null|none|nan|(grand )?(totals?|sum):?)$/i.test(value) ? undefined : value;
      });
      return { line, requestId, key, callId, status, fields };
    })
    .filter(isAction);
}

/** A row of units or totals, or a footer, is no action. One that could be is kept, and reported as having no id. */
function isAction({ requestId, key, callId, fields }: LogEntry): boolean {
  const cells = Object.values(fields).filter(Boolean).map(textOf);
  return (
    Boolean(requestId || key || callId) ||
    (cells.length > 1 && /\d/.test(cells.join()) && !/^(grand )?(total|sum)\b/i.test(cells[0] as string))
  );
}

function candidates(names: string[], column: Column, named: Columns): string[] {
  const given = named[column];
  if (given !== undefined && names.includes(given)) return names.filter((name) => name === given);
  const wanted = given === undefined ? USUAL[column] : [plain(given)];
  const whole = names.filter((name) => wanted.includes(plain(name)));
  return whole.length > 0 ? whole : names.filter((name) => wanted.includes(plain(name.split('.').at(-1) as string)));
}

function choose(names: string[], named: Columns): Columns {
  const columns: Columns = {};
  const has = `It has: ${names.slice(0, 40).join(', ')}.`;
  for (const column of Object.keys(USUAL) as Column[]) {
    const found = candidates(names, column, named);
    if (found.length === 0 && named[column] !== undefined)
      throw invalid(`The log has no column "${named[column]}". ${has}`);
    if (found.length > 1)
      throw invalid(`The columns "${found.join('" and "')}" could each be meant. Name one with ${FLAGS[column]}.`);
    columns[column] = found[0];
  }
  if (ID_COLUMNS.some((column) => columns[column] !== undefined)) return columns;
  throw invalid(
    `The log has no column that is known to hold an id. Name one with --request-id, --key or --call-id. ${has}`,
  );
}

function fromCsv(text: string, named: Columns): { names: string[]; rows: Row[] } {
  const options = {
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
    record_delimiter: ['\r\n', '\n', '\r'],
    trim: true,
  };
  // The header is the row that names the most of the columns we look for, under whichever separator.
  const headers = DELIMITERS.flatMap((delimiter) =>
    parse(text, { ...options, delimiter, to: HEADER_ROWS, skip_records_with_error: true }).map((names, index) => {
      const known = ID_COLUMNS.filter((column) => candidates(names, column, named).length > 0).length;
      return { delimiter, index, names, score: known * 1000 + names.filter(Boolean).length };
    }),
  );
  const [header] = headers.sort((a, b) => b.score - a.score || a.index - b.index);
  if (!header) throw invalid('The log is empty.');
  const { delimiter, index, names } = header;
  let records: { record: string[]; info: Info }[];
  try {
    records = parse(text, { ...options, delimiter, from: index + 2, info: true }) as never;
  } catch (error) {
    throw invalid(`The log is not valid CSV. ${messageOf(error)}`);
  }
  choose(names, named);
  const rows = records
    // Exports that were joined end to end repeat their header.
    .filter(({ record }) => record.join() !== names.join())
    .map(({ record, info: { lines: line } }) => {
      if (record.slice(names.length).some(Boolean))
        throw invalid(`Line ${line} has more cells than the header. Put a cell that holds "${delimiter}" in quotes.`);
      return {
        line,
        fields: Object.fromEntries(names.flatMap((name, at) => (name ? [[name, record[at] ?? '']] : []))),
      };
    });
  return { names, rows };
}

function fromJson(text: string, named: Columns): { names: string[]; rows: Row[] } {
  let values: [line: number, value: unknown][];
  try {
    values = listIn(parseExactly(text)).map((value, index) => [index + 1, value]);
  } catch (whole) {
    if (whole instanceof LedgerunError) throw whole;
    values = text.split(/\r\n|\n|\r/).flatMap((line, index): typeof values => {
      try {
        return line.trim() ? entriesIn(parseExactly(line), named).map((entry) => [index + 1, entry]) : [];
      } catch (error) {
        throw invalid(
          index === 0
            ? `The log is not valid JSON. ${messageOf(whole).replace(/\s+/g, ' ')}`
            : `Line ${index + 1} is not valid JSON. ${messageOf(error)}`,
        );
      }
    });
  }
  const rows = values.map(([line, value]) => {
    if (!isObject(value) || isTooDeep(value)) throw invalid(`Entry ${line} is not an object of fields.`);
    return { line, fields: Object.fromEntries(flat(value)) };
  });
  return { names: [...new Set(rows.flatMap(({ fields }) => Object.keys(fields)))], rows };
}

/** An API's page has its entries under one name, such as `data` or `Records`. */
function listIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  const members = flat(value as object);
  const isEntry = members.some(([name]) => ID_COLUMNS.some((column) => candidates([name], column, {}).length > 0));
  const lists = members.filter(([name, list]) => Array.isArray(list) && (list.some(isObject) || LIST.test(name)));
  if (lists.length > 1)
    throw invalid(`The file has the lists "${lists.map(([name]) => name).join('" and "')}". Keep only the log.`);
  const list = lists[0]?.[1] as unknown[] | undefined;
  return list && !(isEntry && members.length > 4) ? list : [value];
}

/** A line is one entry, unless an API's pages were saved one after the other. */
function entriesIn(line: unknown, named: Columns): unknown[] {
  if (!isObject(line) || isTooDeep(line)) return [line].flat();
  const names = flat(line).map(([name]) => name);
  const [, list] = Object.entries(line).find(([name, part]) => LIST.test(name) && Array.isArray(part)) ?? [];
  return list && !ID_COLUMNS.some((column) => candidates(names, column, named).length > 0) ? list : [line];
}

function flat(value: object, prefix = ''): [string, unknown][] {
  return Object.entries(value).flatMap(([name, part]): [string, unknown][] =>
    isObject(part) ? flat(part, `${prefix}${name}.`) : [[prefix + name, part]],
  );
}

/** `String` throws on a list that holds an object with a member named `toString`. */
function textOf(cell: unknown): string {
  if (Array.isArray(cell)) return cell.map(textOf).join();
  return isObject(cell) ? JSON.stringify(cell) : String(cell ?? '');
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function invalid(message: string): LedgerunError {
  return new LedgerunError('invalid', message);
}
