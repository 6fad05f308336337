// The Sprig library of template functions, version 3.3, which Levant and nomad-pack both include.
import type { Functions } from "../go/function.ts";
import { CRYPTO_FUNCTIONS } from "./crypto.ts";
import { DATE_FUNCTIONS } from "./dates.ts";
import { DICT_FUNCTIONS } from "./dicts.ts";
import { ENCODING_FUNCTIONS } from "./encoding.ts";
import { LIST_FUNCTIONS } from "./lists.ts";
import { NUMBER_FUNCTIONS } from "./numbers.ts";
import { OUTSIDE_FUNCTIONS } from "./outside.ts";
import { PATH_FUNCTIONS } from "./paths.ts";
import { RANDOM_FUNCTIONS } from "./random.ts";
import { REGEX_FUNCTIONS } from "./regex.ts";
import { SEMVER_FUNCTIONS } from "./semver.ts";
import { STRING_FUNCTIONS } from "./strings.ts";
import { VALUE_FUNCTIONS } from "./values.ts";
import { WORD_FUNCTIONS } from "./words.ts";

const PLAIN: Functions = {
  ...STRING_FUNCTIONS,
  ...WORD_FUNCTIONS,
  ...NUMBER_FUNCTIONS,
  ...LIST_FUNCTIONS,
  ...DICT_FUNCTIONS,
  ...VALUE_FUNCTIONS,
  ...ENCODING_FUNCTIONS,
  ...REGEX_FUNCTIONS,
  ...DATE_FUNCTIONS,
  ...PATH_FUNCTIONS,
  ...SEMVER_FUNCTIONS,
  ...CRYPTO_FUNCTIONS,
  ...RANDOM_FUNCTIONS,
  ...OUTSIDE_FUNCTIONS,
};

/** These panic where their `must` forms return an error. To a template, the two are the same. */
const SAME_AS_MUST = new Set([
  ...["append", "push", "prepend", "first", "rest", "last", "initial", "reverse", "uniq", "without", "has", "slice"],
  ...["compact", "chunk", "merge", "mergeOverwrite", "deepCopy", "toRawJson"],
  ...["regexFindAll", "regexFind", "regexReplaceAll", "regexReplaceAllLiteral", "regexSplit"],
]);

const MUST_FORMS = Object.entries(PLAIN)
  .filter(([name]) => SAME_AS_MUST.has(name))
  .map(([name, declared]) => [`must${name.charAt(0).toUpperCase()}${name.slice(1)}`, declared]);

export const SPRIG: Functions = { ...PLAIN, ...Object.fromEntries(MUST_FORMS) };
