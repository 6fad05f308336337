export interface AclPolicy {
  Name: string;
  Description: string;
  Rules: string;
  JobACL?: { Namespace: string; JobID: string; Group: string; Task: string } | null;
  ModifyIndex: number;
}

export interface AclRole {
  ID: string;
  Name: string;
  Description: string;
  Policies: { Name: string }[] | null;
  ModifyIndex: number;
}

/** What the token list shows. */
export interface AclTokenStub {
  AccessorID: string;
  Name: string;
  Type: "client" | "management";
  Policies: string[] | null;
  Roles?: { ID: string; Name: string }[] | null;
  Global: boolean;
  CreateTime: string;
  ExpirationTime?: string | null;
  CreateIndex: number;
  ModifyIndex: number;
}

export interface AclToken extends AclTokenStub {
  SecretID: string;
  /** Nanoseconds, or a Go duration, by version. */
  ExpirationTTL?: number | string;
}

export interface AclAuthMethod {
  Name: string;
  Type: string;
  TokenLocality: string;
  TokenNameFormat?: string;
  MaxTokenTTL: number | string;
  Default: boolean;
  Config: Record<string, unknown> | null;
  ModifyIndex: number;
}

export interface AclBindingRule {
  ID: string;
  Description: string;
  AuthMethod: string;
  Selector: string;
  BindType: string;
  BindName: string;
  CreateIndex: number;
  ModifyIndex: number;
}
