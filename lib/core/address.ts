/** `KIND/NAMESPACE/NAME` or `KIND/NAME`. A name may hold slashes; a kind and a namespace never do. */
export type Address = string;

export function kindOf(address: Address): string {
  return address.slice(0, address.indexOf("/"));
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
  let [g, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (glob[g] === "*") [star, resume] = [g++, t];
    else if (glob[g] === "?" || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (star >= 0) [g, t] = [star + 1, ++resume];
    else return false;
  }
  while (glob[g] === "*") g++;
  return g === glob.length;
}
