// What the workload's files come to. The floor and the CLI loop are handed these, and so decrypt nothing.
export const DOMAIN = "example.com";

export function itemsOf(id: string): Record<string, string> {
  return { user: `user-of-${id}`, password: `password-of-${id}`, api_key: `key-of-${id}-0123456789abcdef` };
}
