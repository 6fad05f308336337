/** What the filesystem functions need. Paths arrive as the user wrote them; the host resolves and confines them. */
export interface FileHost {
  /** Throws an HlxError if the file cannot be read. "sealed" is an encrypted file that is not open yet. */
  read(path: string): { bytes: Uint8Array; secret: boolean } | "sealed";
  exists(path: string): boolean;
  /** Every regular file under `dir`, at any depth, relative to it and with `/`. Empty if there is no such folder. */
  list(dir: string): string[];
  absolute(path: string): string;
  home(): string;
}
