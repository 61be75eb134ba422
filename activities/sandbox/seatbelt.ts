import type { Sandbox, Walls } from './walls.js';

/** macOS's sandbox. The last rule that matches applies. */
export function seatbelt({ readable, hidden, readOnly, writable, network }: Walls): Sandbox {
  const each = (rule: string, paths: string[]): string[] =>
    paths.map((path) => `(${rule} (subpath ${JSON.stringify(path)}))`);
  const profile = [
    '(version 1) (allow default) (deny file-write*) (deny appleevent-send lsopen job-creation)',
    '(deny process-info* signal) (allow process-info* signal (target same-sandbox))',
    network
      ? '(deny network-outbound (remote unix-socket)) (allow network-outbound (literal "/private/var/run/mDNSResponder"))'
      : '(deny network*)',
    ...(readable
      ? [
          '(deny file-read-data) (allow file-read-data (literal "/"))',
          ...each('allow file-read-data', ['/dev', ...readable, ...writable]),
        ]
      : []),
    ...each('allow file-write*', ['/dev', ...writable]),
    ...each('deny file-write*', readOnly),
    ...each('deny file-read* file-write*', hidden),
  ];
  return { prefix: ['/usr/bin/sandbox-exec', '-p', profile.join('\n')], fragile: [] };
}
