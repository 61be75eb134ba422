/** What a command may touch. */
export interface Walls {
  cwd: string;
  /** Default: everything that is not hidden. */
  readable?: string[];
  hidden: string[];
  /** Also where they lie in a writable folder. */
  readOnly: string[];
  writable: string[];
  network: boolean;
}

export interface Sandbox {
  /** Goes before the command. */
  prefix: string[];
  /** Hidden files that would show again if another file took their place. */
  fragile: string[];
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
