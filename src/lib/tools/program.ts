/** A platform under the names that Go's release files use. */
export interface Platform {
  os: string;
  arch: string;
}

/** Where a program's makers publish it. */
export interface Release {
  baseUrl: string;
  /** Below the base URL: the program itself, or a gzipped tar file. */
  file: string;
  /** The file's digest. Without it, nothing is downloaded. */
  sha256: string | undefined;
  /** The program's path inside the tar file, if it is one. It ends in the program's name. */
  member?: string;
}

export interface Program {
  name: string;
  version: string;
  /** The conda-forge package that holds it. */
  condaPackage: string;
  release(platform: Platform): Release | Promise<Release>;
}

export function currentPlatform(): Platform {
  return { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };
}
