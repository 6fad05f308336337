/** What the catalogue says of one code. */
export interface CodeEntry {
  /** One sentence of Markdown, for docs/codes.md. Its links are relative to docs/. */
  meaning: string;
  /** How the manual lists it, if not as an error. The place that reports it sets the severity of each finding. */
  severity?: "warning" | "note";
  /**
   * The cause may pass with no change to the folder, so `reconcile --watch` tries again soon. Without this it waits
   * for a change or for its next regular pass. Whether a single request is resent is up to `NomadError.retry`.
   */
  retryable?: true;
  /**
   * The message may quote input, and so a secret. Without this it holds only hlx's own words, names and paths,
   * which are left readable even where they happen to equal a secret.
   *
   * - `own-job`: it names a field of a parsed job, and is masked against that job's secrets.
   * - `any-input`: it holds text from Nomad or from a file, and is also masked against every secret of the run.
   */
  quotes?: "own-job" | "any-input";
  /** Line breaks in the message and hint are kept, for another program's output or a line to copy. */
  multiline?: true;
}

/** A section of the catalogue, and of its page in the manual. */
export interface Area {
  title: string;
  codes: Record<string, CodeEntry>;
}
