import type { Area } from "./entry.ts";

export const CONNECTION_CODES = {
  title: "The connection to Nomad",
  codes: {
    "bad-setting": { meaning: "An environment variable or a connection setting has a value that cannot be used." },
    "unbound-token": { meaning: "An [env's own token](environments.md#tokens) would go where hlx.hcl says." },
    unreachable: { meaning: "Nothing answers at Nomad's address.", retryable: true },
    timeout: { meaning: "Nomad did not answer a request in time.", retryable: true },
    "connection-lost": { meaning: "The connection broke during a request.", retryable: true },
    "bad-reply": { meaning: "The reply was cut short, or is not Nomad's.", retryable: true },
    busy: { meaning: "Nomad is turning requests away with HTTP 429.", retryable: true },
    "no-leader": { meaning: "The cluster has no working leader.", retryable: true },
    // A server that has just restarted gives any of the next three for a moment, depending on its version.
    refused: {
      meaning: "Nomad refused a request, for the reason that the message quotes.",
      retryable: true,
      quotes: "any-input",
    },
    "permission-denied": { meaning: "The token lacks a right.", retryable: true },
    "bad-token": { meaning: "The token is unknown or has expired.", retryable: true },
    "unknown-region": { meaning: "The cluster cannot reach the region that was asked for." },
    "acls-disabled": { meaning: "The cluster has ACLs off." },
    unsupported: { meaning: "The cluster is too old for a feature." },
    tls: { meaning: "One side speaks TLS and the other does not, or the server's certificate is out of date." },
    "tls-ca": { meaning: "The server's certificate is signed by an unknown authority." },
    "tls-name": { meaning: "The server's certificate is for another name." },
    "tls-client": { meaning: "The client certificate is missing, or was not accepted." },
  },
} satisfies Area;
