import { createCipheriv, createDecipheriv, createHash, generateKeyPairSync, randomBytes } from "node:crypto";
import { invalid } from "../../hcl/fault.ts";
import { type Budget, MAX_STEPS } from "../budget.ts";
import { fromBytes, toBytes } from "../go/bytes.ts";
import { type Caller, type Functions, fn, type GoFunction, refused } from "../go/function.ts";
import { SECRET } from "../rendered.ts";
import { volatile } from "./random.ts";

const AES_BLOCK = 16;
const ADLER_MODULUS = 65521;

export const CRYPTO_FUNCTIONS: Functions = {
  sha1sum: hasher("sha1"),
  sha256sum: hasher("sha256"),
  sha512sum: hasher("sha512"),
  adler32sum: fn(["string"], adler32),
  bcrypt: volatile(fn(["string"], (password, { host }) => bcrypt(password, host.budget))),
  htpasswd: volatile(
    fn(["string", "string"], (user, password, { host }) =>
      user.includes(":") ? `invalid username: ${user}` : `${user}:${bcrypt(password, host.budget)}`,
    ),
  ),
  encryptAES: volatile(fn(["string", "string"], encrypt)),
  decryptAES: fn(["string", "string"], decrypt),
  genPrivateKey: volatile(fn(["string"], generateKey)),
  ...refused(
    [
      ...["genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey"],
      ...["genSignedCert", "genSignedCertWithKey", "buildCustomCert", "derivePassword"],
    ],
    "it makes no certificates and derives no passwords",
    "Make the value once, and keep it in an encrypted file under var_files.",
  ),
};

function hasher(algorithm: string): GoFunction {
  return fn(["string"], (text) => createHash(algorithm).update(toBytes(text)).digest("hex"));
}

function adler32(text: string): string {
  let [low, high] = [1, 0];
  for (const byte of toBytes(text)) {
    low = (low + byte) % ADLER_MODULUS;
    high = (high + low) % ADLER_MODULUS;
  }
  return String(high * 2 ** 16 + low);
}

/** Go labels its hashes 2a. For a password that bcrypt takes whole, 2a and 2b are the same hash. */
export function bcrypt(password: string, budget: Budget, cost = 10): string {
  const bytes = toBytes(password);
  if (bytes.length === 0 || bytes.length > 72) invalid("The password must have 1 to 72 bytes");
  budget.spend((MAX_STEPS / 40) * 2 ** (cost - 10));
  return Bun.password.hashSync(bytes, { algorithm: "bcrypt", cost }).replace(/^\$2b/, "$$2a");
}

/** Sprig uses the password itself as the key, cut or padded to 32 bytes. */
function keyOf(password: string): Buffer {
  return Buffer.concat([toBytes(password)], 32);
}

function encrypt(password: string, text: string): string {
  if (text === "") return "";
  const vector = randomBytes(AES_BLOCK);
  const cipher = createCipheriv("aes-256-cbc", keyOf(password), vector);
  return Buffer.concat([vector, cipher.update(toBytes(text)), cipher.final()]).toString("base64");
}

function decrypt(password: string, encoded: string, caller: Caller): string {
  if (encoded === "") return "";
  caller.addTaint(SECRET);
  const bytes = Buffer.from(encoded, "base64");
  try {
    const cipher = createDecipheriv("aes-256-cbc", keyOf(password), bytes.subarray(0, AES_BLOCK));
    return fromBytes(Buffer.concat([cipher.update(bytes.subarray(AES_BLOCK)), cipher.final()]));
  } catch {
    return invalid("The text cannot be decrypted with this password");
  }
}

function generateKey(type: string, caller: Caller): string {
  caller.addTaint(SECRET);
  const isRsa = type === "rsa" || type === "";
  caller.host.budget.spend(isRsa ? MAX_STEPS / 4 : 1000);
  if (isRsa) {
    return String(
      generateKeyPairSync("rsa", { modulusLength: 4096 }).privateKey.export({ type: "pkcs1", format: "pem" }),
    );
  }
  if (type === "ecdsa") {
    return String(
      generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" }),
    );
  }
  if (type !== "ed25519") invalid("The type must be rsa, ecdsa or ed25519");
  return String(generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }));
}
