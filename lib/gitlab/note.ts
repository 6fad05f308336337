import { relative, sep } from "node:path";
import { digestOf } from "../core/digest.ts";
import type { Environment } from "../core/environment.ts";
import { HlxError, messageOf } from "../core/error.ts";
import { findRepository } from "../core/git.ts";

interface Note {
  id: number;
  body?: string;
  author?: { id: number };
}

/** What a note is about: one folder, and one env of it. */
export interface NoteSubject {
  dir: string;
  env: string | undefined;
}

/**
 * Rewrites the note that an earlier run posted about the same subject, or else posts `text` on the merge request.
 * In a pipeline that is for no merge request, it does nothing.
 */
export async function upsertNote(
  env: Environment,
  subject: NoteSubject,
  text: string,
  { onlyRewrite = false } = {},
): Promise<void> {
  const { CI_MERGE_REQUEST_IID: number } = env;
  if (!number) return;
  // A fork's pipeline runs in the fork, but its merge request belongs to the project that it targets.
  const project = env.CI_MERGE_REQUEST_PROJECT_ID ?? env.CI_PROJECT_ID ?? "";
  const notes = `/projects/${encodeURIComponent(project)}/merge_requests/${encodeURIComponent(number)}/notes`;
  const marker = `<!-- hlx-plan ${keyOf(subject)} -->`;
  // GitLab carries out a line that starts with a slash, such as /merge, as the note's author.
  const body = { body: `${marker}\n${text.replace(/^\//gm, "\u2060/")}` };

  const me = await bodyOf(await call(env, "GET", "/user"), isUser);
  // Anyone can post the marker, and could later rewrite a plan that was put into their note.
  const isOwn = (note: Note): boolean => note.author?.id === me.id && note.body?.startsWith(marker) === true;
  // GitLab drops the notes that a user may not see after paging, so only its header tells whether there are more.
  for (let page: string | null = "1"; page; ) {
    const response = await call(env, "GET", `${notes}?per_page=100&sort=asc&page=${encodeURIComponent(page)}`);
    const own = (await bodyOf(response, isNoteList)).find(isOwn);
    if (own) return void (await call(env, "PUT", `${notes}/${own.id}`, body));
    page = response.headers.get("x-next-page");
  }
  if (!onlyRewrite) await call(env, "POST", notes, body);
}

/** Runners check a repository out in different places, so the folder counts by its path within that. */
function keyOf({ dir, env }: NoteSubject): string {
  return digestOf(relative(findRepository(dir)?.root ?? process.cwd(), dir).replaceAll(sep, "/"), env ?? "");
}

function isUser(body: unknown): body is { id: number } {
  return typeof body === "object" && body !== null && "id" in body;
}

function isNoteList(body: unknown): body is Note[] {
  return Array.isArray(body);
}

/** A proxy in front of GitLab may answer 200 with its sign-in page, and a connection may break midway. */
async function bodyOf<T>(response: Response, isExpected: (body: unknown) => body is T): Promise<T> {
  const body: unknown = await response.json().catch(() => undefined);
  if (isExpected(body)) return body;
  const message = "GitLab's answer was cut short or is not from its API, so the note is not up to date.";
  throw new HlxError("gitlab", message, { hint: "Check CI_API_V4_URL, and any proxy in front of GitLab." });
}

async function call(env: Environment, method: string, path: string, body?: object): Promise<Response> {
  const hint = "Set GITLAB_TOKEN to a project access token with the `api` scope. A job's own token cannot post notes.";
  if (!env.GITLAB_TOKEN || !env.CI_API_V4_URL) {
    throw new HlxError("gitlab", "GITLAB_TOKEN or CI_API_V4_URL is not set, so no note was posted.", { hint });
  }
  const response = await fetch(`${env.CI_API_V4_URL}${path}`, {
    method,
    headers: { "PRIVATE-TOKEN": env.GITLAB_TOKEN, "Content-Type": "application/json", "User-Agent": "hlx" },
    body: body && JSON.stringify(body),
    redirect: "manual",
    signal: AbortSignal.timeout(30_000),
  }).catch((cause: unknown) =>
    Promise.reject(new HlxError("gitlab", `Cannot reach GitLab's API: ${messageOf(cause)}`)),
  );
  if (response.ok) return response;
  const message = `GitLab answered ${response.status} to ${method} ${path}, so the note is not up to date.`;
  const isPassing = response.status === 429 || response.status >= 500;
  throw new HlxError("gitlab", message, { hint: isPassing ? "Run the job again later." : hint });
}
