// The ARNs by which IAM knows keys.

import type { IAlias, IKey } from "aws-cdk-lib/aws-kms";

/** Undefined where no grant is needed. A grant on an alias's own ARN would grant nothing. */
export function arnOfKey(key: IKey | undefined): string | undefined {
  if (!key || !("aliasName" in key)) return key?.keyArn;
  const alias = key as IAlias;
  if (alias.aliasName.startsWith("alias/aws/")) return undefined;
  try {
    return alias.aliasTargetKey.keyArn;
  } catch {
    throw new Error(
      `the key behind ${alias.aliasName} is not known; import it by its ARN, ` +
        "or give the target as text and its key under `targetKeys`",
    );
  }
}
