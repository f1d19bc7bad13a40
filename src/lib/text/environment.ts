import { homedir } from 'node:os';

export type Environment = Readonly<Record<string, string | undefined>>;

export function homeOf(env: Environment): string {
  return env.HOME || env.USERPROFILE || homedir();
}
