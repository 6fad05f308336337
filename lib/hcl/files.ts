export interface FileContent {
  bytes: Uint8Array;
  secret: boolean;
  /** Its path from the folder's top. */
  file?: string;
}

/** What the filesystem functions need. Paths arrive as the user wrote them; the host resolves and confines them. */
export interface FileHost {
  /** Throws an HlxError if the file cannot be read. "encrypted" is an encrypted file that is not open yet. */
  read(path: string): FileContent | "encrypted";
  exists(path: string): boolean;
  /** The files under `dir`, relative to it and with `/`; past `depth` levels none are needed. Empty if it is no folder. */
  list(dir: string, depth?: number): string[];
  absolute(path: string): string;
  home(): string;
}
