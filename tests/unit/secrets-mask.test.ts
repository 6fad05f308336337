import { expect, test } from "bun:test";
import { Masker } from "../../lib/secrets/mask.ts";
import { seeded } from "../support/seeded.ts";

function knowing(...values: string[]) {
  const masker = new Masker();
  masker.add(values);
  return masker;
}

test("known values leave no trace, however they overlap or touch, and the lines stay as many", () => {
  const below = seeded(3);
  const word = (signs: string, length: number) => Array.from({ length }, () => signs[below(signs.length)]).join("");
  for (let round = 0; round < 1000; round++) {
    const secrets = Array.from({ length: 1 + below(4) }, () => `X${word("XY\n", 2 + below(8))}Y`);
    const text = Array.from({ length: 6 }, () => word("ab \n", below(3)) + secrets[below(secrets.length)]).join("");
    const masked = knowing(...secrets).text(text);
    expect(masked).not.toMatch(/[XY]/);
    expect(masked.split("\n")).toHaveLength(text.split("\n").length);
  }
});

test("a known value is hidden in JSON, in a URL and in base64", () => {
  const secret = 'p@ss "word"/1';
  for (const form of [JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret), btoa(secret)])
    expect(knowing(secret).known(`<${form}>`)).toBe("<(sensitive)>");
});

test.each([
  "DB_PASSWORD=hunter2",
  'api_key = "hunter2"',
  '{"clientSecret": "hunter2"}',
  'password = "a\\"hunter2"',
  "token: two words hunter2",
  "redis://:hunter2@cache",
  "postgres://app:hun@ter2hunter2@db/app",
  "Authorization: Bearer hunter2hunter2",
  "run --password=hunter2",
  "exec server --password hunter2 --port 80",
  "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
])("an unknown secret is hidden in %j", (text) => {
  expect(knowing().text(text)).not.toContain("hunter2");
});

test.each([
  'password = "{{ .password }}"',
  "TOKEN=$TOKEN",
  "server --token $TOKEN",
  "server --no-auth --port 80",
  "https://example.com:8443/a@b",
  "author = ada",
])("%j holds no secret, and stays readable", (text) => {
  expect(knowing().text(text)).toBe(text);
});
