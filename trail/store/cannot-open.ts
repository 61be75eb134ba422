import { isLedgerunError, LedgerunError, messageOf } from '../../core/errors.js';

/** By PostgreSQL's code for the error, or Node's. */
const FIXES: [RegExp, string][] = [
  [/^42501$/, 'Make its role the owner: ALTER DATABASE name OWNER TO role'],
  [/^42P07$/, 'Give ledgerun a database of its own, or an empty schema with ?options=-csearch_path=NAME in the URL.'],
  [/^3D000$/, 'Create the database first.'],
  [
    /SELF_SIGNED_CERT|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/,
    "Add sslrootcert=FILE, its authority's certificate, to the URL.",
  ],
];

export function cannotOpen(name: string, error: unknown): LedgerunError {
  if (isLedgerunError(error)) return error;
  const [, fix = 'Check --data or LEDGERUN_DATABASE_URL.'] =
    FIXES.find(([code]) => code.test(String(Object(error).code))) ?? [];
  return new LedgerunError('setup', `The store ${name} cannot be opened: ${messageOf(error)}. ${fix}`, {
    cause: error,
  });
}
