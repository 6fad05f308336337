/** X25519 and post-quantum recipients. SSH keys and plugins are not. */
export function isNativeRecipient(recipient: string): boolean {
  return /^age1(?:pq1)?[02-9ac-hj-np-z]+$/.test(recipient);
}
