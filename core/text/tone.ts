const GOOD = /^(completed|succeeded|approved|passed|supported|confirmed|done|met)$/;
const BAD = /^(failed|revoked|denied|contradicted|not confirmed|expired)$/;

/** Whatever is neither good nor bad needs a look. Nothing is good by default. */
export function toneOf(mark: string): 'good' | 'bad' | 'open' {
  return GOOD.test(mark) ? 'good' : BAD.test(mark) ? 'bad' : 'open';
}
