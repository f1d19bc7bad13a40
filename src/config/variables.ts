import type { Redactor } from '../api/redactor.js';
import type { Environment } from '../lib/text/environment.js';
import type { ClusterConfig } from './worker-config.js';

export interface VariableScope {
  env: Environment;
  /** These win over the environment and clusterctl's file. */
  variables?: Record<string, string> | undefined;
  /** Without it, variables come from the whole environment, as in clusterctl. */
  environment?: ClusterConfig['environment'];
}

/** A variable's value from everywhere but clusterctl's file. An empty value counts as set. */
export function variableOf({ env, variables = {}, environment }: VariableScope, name: string): string | undefined {
  const key = environmentNameOf(name);
  const given = Object.entries(variables).find(([each]) => environmentNameOf(each) === key);
  if (given) return given[1];
  if (!environment) return env[key];
  const { names = [], prefix } = environment;
  const allowed = names.some((each) => environmentNameOf(each) === key) || (prefix && key.startsWith(prefix));
  return (prefix ? env[prefix + key] : undefined) ?? (allowed ? env[key] : undefined);
}

/** Credentials are often given as base64, and then the text inside is as secret. */
export function hideValue(redactor: Redactor, value: string): void {
  redactor.add(value);
  if (/^[A-Za-z0-9+/]+=*$/.test(value.replace(/\s/g, ''))) redactor.addEncoded(value);
}

function environmentNameOf(name: string): string {
  return name.toUpperCase().replaceAll('-', '_');
}
