import type { Duplex } from "node:stream";
import type { SigningRequestOptions } from "ssh2";
import { BaseAgent, Client, type IdentityCallback, type ParsedKey, type SignCallback } from "ssh2";
import { codeOf, type HlxError, messageOf } from "../../core/error.ts";
import { listOf } from "../../core/words.ts";
import { sshFailure } from "./failure.ts";
import { type Identities, type Identity, isSame } from "./identities.ts";
import { distrust, hostKeyAlgorithms, knownKeys } from "./known-hosts.ts";
import type { Hop } from "./route.ts";

type Sign = (identity: Identity, data: Buffer, options: SigningRequestOptions) => Promise<Buffer | undefined>;

/** To ssh2 every key is an agent's. It then asks for a signature, and so a passphrase, only for one the host accepts. */
class Offer extends BaseAgent<ParsedKey> {
  constructor(
    private readonly identities: Identity[],
    private readonly signWith: Sign,
  ) {
    super();
  }

  getIdentities(done: IdentityCallback<ParsedKey>): void {
    done(
      undefined,
      this.identities.map(({ publicKey }) => publicKey),
    );
  }

  sign(key: ParsedKey, data: Buffer, options: SigningRequestOptions | SignCallback, done?: SignCallback): void {
    const identity = this.identities.find(({ publicKey }) => isSame(publicKey, key));
    if (!identity || typeof options === "function") throw new Error("ssh2 asked for a signature that was not offered");
    void this.signWith(identity, data, options).then((signature) =>
      signature ? done?.(undefined, signature) : done?.(new Error("no signature")),
    );
  }
}

/** Checks the host's key over the stream that `dial` opens, and only then logs in. `name` is the hop, for errors. */
export async function login(hop: Hop, name: string, dial: () => Promise<Duplex>, keys: Identities): Promise<Client> {
  const known = knownKeys(hop);
  const client = new Client();
  const { promise, resolve, reject } = Promise.withResolvers<Client>();
  let offered: Identity[] = [];
  let problems: string[] = [];
  let methods: string[] | undefined;
  let sock: Duplex | undefined;
  let timer: Timer | undefined;
  let isOver = false;

  const fail = (error: unknown): void => {
    if (isOver) return;
    isOver = true;
    reject(error);
    sock?.destroy();
  };
  const startClock = (): void => {
    const late = (): void => fail(unreachable(name, `no answer in ${hop.connectTimeoutMs / 1000}s`));
    if (!isOver) timer = setTimeout(late, hop.connectTimeoutMs);
  };
  // A person may be typing a passphrase or touching a key.
  const offTheClock = <T>(work: Promise<T>): Promise<T | undefined> => {
    clearTimeout(timer);
    return work.catch((error: unknown) => void fail(error)).finally(startClock);
  };
  const sign: Sign = async (identity, data, { hash }) => {
    const signature = await offTheClock(identity.sign(data, hash));
    if (typeof signature !== "string") return signature;
    problems.push(signature);
    return undefined;
  };
  const denied = (): HlxError => refused(name, offered, problems, methods);

  client.on("ready", () => {
    isOver = true;
    resolve(client);
  });
  client.on("close", () => fail(unreachable(name, "it closed the connection")));
  client.on("error", (error) => {
    // ssh2 goes on to the next key by itself.
    if (error.level === "agent") return;
    if (/Too many authentication failures/i.test(error.message)) {
      problems.push("It stopped before all were tried; name the right key with --ssh-key.");
      fail(denied());
    } else if (/no matching/i.test(error.message)) {
      const hint = "Allow aes128-gcm@openssh.com and curve25519-sha256 there, or use the system's ssh.";
      fail(sshFailure("ssh-algorithms", `${name} shares no algorithm with hlx (${error.message}).`, hint));
    } else fail(unreachable(name, error));
  });

  const start = (opened: Duplex): void => {
    sock = opened;
    if (isOver) return void opened.destroy();
    let step = 0;
    const username = hop.user;
    client.connect({
      sock,
      username,
      readyTimeout: 0,
      keepaliveInterval: hop.keepaliveMs,
      keepaliveCountMax: hop.keepaliveCount,
      // Otherwise ssh2 forwards to unix sockets only on servers whose name it knows.
      strictVendor: false,
      algorithms: { serverHostKey: hostKeyAlgorithms(known) },
      hostVerifier: (key: Buffer): boolean => {
        const error = distrust(key, known, hop, name);
        if (error) fail(error);
        return !error;
      },
      authHandler: (left, _partial, next): void => {
        methods = left ?? undefined;
        // "none" gets the list of methods, and is enough for hosts that know the caller by the network.
        if (step++ === 0) next({ type: "none", username });
        else if (step > 2 || !methods?.includes("publickey")) fail(denied());
        else
          void offTheClock(keys.for(hop)).then((found) => {
            if (!found || isOver) return;
            ({ identities: offered, problems } = found);
            next({ type: "agent", username, agent: new Offer(offered, sign) });
          });
      },
    });
  };
  startClock();
  dial()
    .then(start)
    .catch((error: unknown) => fail(unreachable(name, error)));
  return promise.finally(() => clearTimeout(timer));
}

const REASONS: Record<string, string> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "it closed the connection",
  ENOTFOUND: "its name does not resolve",
  EHOSTUNREACH: "no route to it",
  ENETUNREACH: "no route to it",
};

/** The system's or sshd's reason, without ssh2's wrapping. */
export function reasonOf(cause: unknown): string {
  const said = messageOf(cause).replace(/^\(SSH\) Channel open failure: /, "");
  return REASONS[codeOf(cause) ?? ""] ?? (isProhibited(cause) ? "forwarding is not allowed" : said.toLowerCase());
}

/** The reason for a refused channel that RFC 4254 calls SSH_OPEN_ADMINISTRATIVELY_PROHIBITED. */
export const PROHIBITED = 1;

export function isProhibited(cause: unknown): boolean {
  return cause instanceof Error && "reason" in cause && cause.reason === PROHIBITED;
}

function unreachable(name: string, cause: unknown): HlxError {
  const hint = isProhibited(cause)
    ? "Check AllowTcpForwarding and PermitOpen in sshd_config on the hop before it."
    : "Check its name and port, and that sshd runs there. Each hop is reached from the one before it.";
  return sshFailure("ssh-unreachable", `Cannot connect to ${name}: ${reasonOf(cause)}.`, hint, "safe");
}

function refused(name: string, offered: Identity[], problems: string[], methods: string[] | undefined): HlxError {
  let tried = "hlx found no key to offer.";
  if (methods && !methods.includes("publickey")) {
    tried = `It asks for ${methods.join(" or ")}, and hlx logs in only with keys.`;
  } else if (offered.length > 0) {
    tried = `hlx offered ${listOf(offered.map((each) => each.name))}.`;
  }
  return sshFailure(
    "ssh-auth",
    [`Cannot log in to ${name}.`, tried, ...problems].join(" "),
    "Check the user's name. Give a key that the host accepts with --ssh-key, or load one with ssh-add.",
  );
}
