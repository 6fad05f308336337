import { expect, test } from "bun:test";
import { hkdfSync } from "node:crypto";
import { chacha20poly1305 } from "@noble/ciphers/chacha.js";
import { bech32 } from "@scure/base";
import { armor, Decrypter, Encrypter, generateHybridIdentity, Stanza } from "age-encryption";
import { parse } from "yaml";
import { Secret } from "../../lib/secrets/secret.ts";
import { unwrapDataKey } from "../../lib/secrets/sops/age-data-key.ts";
import { keyHolder } from "../support/encrypt.ts";

const [me, other] = await Promise.all([keyHolder(), keyHolder()]);
const copiesOf = (...armored: string[]) => armored.map((enc) => ({ kind: "age", recipient: "", fields: { enc } }));
const wrappedBy = async (holder: typeof me): Promise<string> =>
  parse(await holder.sops("a.yaml", "a: b\n")).sops.age[0].enc;

function byLibrary(armored: string) {
  const decrypter = new Decrypter();
  decrypter.addIdentity(me.key);
  return decrypter.decrypt(armor.decode(armored));
}

test("it gives the key that the age library does, whichever copy and identity fit", async () => {
  const [mine, theirs] = await Promise.all([wrappedBy(me), wrappedBy(other)]);
  const unusable = [await generateHybridIdentity(), `${me.key.slice(0, -6)}QQQQQQ`];
  const identities = [...unusable, me.key].map((key) => new Secret(key));
  expect(await unwrapDataKey(copiesOf(theirs, mine), identities)).toEqual(await byLibrary(mine));
  expect(await unwrapDataKey(copiesOf(theirs), identities)).toBeUndefined();
});

test("it gives nothing once any bit of the age file is changed", async () => {
  const file = armor.decode(await wrappedBy(me));
  const identities = [new Secret(me.key)];
  expect(await unwrapDataKey(copiesOf(armor.encode(file)), identities)).toHaveLength(32);
  for (let bit = 0; bit < file.length * 8; bit++) {
    const changed = file.with(bit >> 3, file[bit >> 3] ^ (1 << (bit & 7)));
    expect(await unwrapDataKey(copiesOf(armor.encode(changed)), identities), `bit ${bit}`).toBeUndefined();
  }
});

test("it gives nothing for a share of low order, whose secret is zero for every identity", async () => {
  const zeros = new Uint8Array(32);
  const salt = Buffer.concat([zeros, bech32.decodeToBytes(me.recipient).bytes]);
  const wrappingKey = new Uint8Array(hkdfSync("sha256", zeros, salt, "age-encryption.org/v1/X25519", 32));
  const wrap = (fileKey: Uint8Array) => chacha20poly1305(wrappingKey, new Uint8Array(12)).encrypt(fileKey);
  const encrypter = new Encrypter();
  encrypter.addRecipient({ wrapFileKey: (fileKey) => [new Stanza(["X25519", "A".repeat(43)], wrap(fileKey))] });
  const forged = armor.encode(await encrypter.encrypt(zeros));
  expect(await unwrapDataKey(copiesOf(forged), [new Secret(me.key)])).toBeUndefined();
});
