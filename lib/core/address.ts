/** `KIND/NAMESPACE/NAME` or `KIND/NAME`. A name may hold slashes; a kind and a namespace never do. */
export type Address = string;

export function kindOf(address: Address): string {
  return address.slice(0, address.indexOf("/"));
}

export function isOfKind(address: Address, kind: string): boolean {
  return address[kind.length] === "/" && address.startsWith(kind);
}

/** The name of an object that lives in no namespace. */
export function nameOf(address: Address): string {
  return address.slice(address.indexOf("/") + 1);
}

export interface Scoped {
  namespace: string;
  name: string;
}

export function scopeOf(address: Address): Scoped {
  const rest = nameOf(address);
  return { namespace: kindOf(rest), name: nameOf(rest) };
}

/** In a glob over addresses, `*` is any text (slashes too) and `?` any one character. */
export function matchesGlob(glob: string, text: string): boolean {
  // A regular expression could backtrack exponentially. This only ever goes back to the latest star.
  let inGlob = 0;
  let inText = 0;
  let lastStar = -1;
  let endOfStarMatch = 0;
  while (inText < text.length) {
    if (glob[inGlob] === "*") {
      lastStar = inGlob++;
      endOfStarMatch = inText;
    } else if (glob[inGlob] === "?" || glob[inGlob] === text[inText]) {
      inGlob++;
      inText++;
    } else if (lastStar >= 0) {
      // Let the star take one more character, and try the rest again.
      inGlob = lastStar + 1;
      inText = ++endOfStarMatch;
    } else return false;
  }
  while (glob[inGlob] === "*") inGlob++;
  return inGlob === glob.length;
}
