import { readFileSync } from "node:fs";
import type { Environment } from "../core/environment.ts";
import { HlxError, messageOf } from "../core/error.ts";

interface Comment {
  id: number;
  body?: string;
  user?: { login: string; type: string } | null;
}

const PAGE = 100;

/** The number of the pull request that the workflow runs for, if it runs for one. */
function pullRequestOf({ GITHUB_EVENT_PATH: path }: Environment): number | undefined {
  if (!path) return undefined;
  const event: { pull_request?: { number: number } } = JSON.parse(readFileSync(path, "utf8"));
  return event.pull_request?.number;
}

/** Rewrites the comment that an earlier run with the same `key` posted, or else posts `text` on the pull request. */
export async function upsertComment(
  env: Environment,
  key: string,
  text: string,
  { onlyRewrite = false } = {},
): Promise<void> {
  const number = pullRequestOf(env);
  if (number === undefined || !env.GITHUB_TOKEN || !env.GITHUB_API_URL) return;
  const call = async <T>(method: string, path: string, body?: object): Promise<T> => {
    const response = await fetch(`${env.GITHUB_API_URL}${path}`, {
      method,
      headers: {
        Authorization: `Bearer ${env.GITHUB_TOKEN}`,
        Accept: "application/vnd.github+json",
        "Content-Type": "application/json",
        "User-Agent": "hlx",
      },
      body: body && JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.timeout(30_000),
    }).catch((cause: unknown) =>
      Promise.reject(new HlxError("github", `Cannot reach GitHub's API: ${messageOf(cause)}`)),
    );
    if (response.ok) {
      const message = "GitHub's answer was cut short or is not from its API, so the comment may not be up to date.";
      return (await response.json().catch(() => Promise.reject(new HlxError("github", message)))) as T;
    }
    throw new HlxError(
      "github",
      `GitHub answered ${response.status} to ${method} ${path}, so the comment is not up to date.`,
      {
        hint: "The workflow needs `pull-requests: write`, which a pull request from a fork does not get. The job summary has the plan.",
      },
    );
  };

  const marker = `<!-- hlx-plan ${key} -->`;
  const issues = `/repos/${env.GITHUB_REPOSITORY}/issues`;
  const body = { body: `${marker}\n${text}` };
  // A workflow's own token has no user, and comments as a bot.
  const me = await call<{ login: string }>("GET", "/user").catch(() => undefined);
  // Anyone can post the marker, and could later rewrite a plan that was put into their comment.
  const isOwn = ({ body: old, user }: Comment): boolean =>
    old?.startsWith(marker) === true && (me ? user?.login === me.login : user?.type === "Bot");
  for (let page = 1; ; page++) {
    const comments = await call<Comment[]>("GET", `${issues}/${number}/comments?per_page=${PAGE}&page=${page}`);
    const own = comments.find(isOwn);
    if (own) return call("PATCH", `${issues}/comments/${own.id}`, body);
    if (comments.length < PAGE) return onlyRewrite ? undefined : call("POST", `${issues}/${number}/comments`, body);
  }
}
