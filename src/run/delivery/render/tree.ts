/** The files of a commit, read only as a rendering asks for them. */
import { posix } from 'node:path';
import type { Sentence } from '../../../api/reasons.js';
import { perObject } from '../../../lib/memoize.js';
import type { Section } from '../sections.js';

type Sections = readonly Section[];

/** pawl cannot tell what the files become. */
export class Unrenderable extends Error {
  constructor(
    readonly code: string,
    readonly why: Sentence,
    readonly remedy: string,
  ) {
    super(why.message);
  }
}

/** By folder, the paths of what is directly in it. The root is `.`. */
export type Listing = ReadonlyMap<string, ReadonlySet<string>>;

export function listingOf(files: Iterable<string>): Listing {
  const folders = new Map<string, Set<string>>();
  for (const file of files) {
    for (let path = file; path !== '.'; path = posix.dirname(path)) {
      const folder = posix.dirname(path);
      if (folders.get(folder)?.add(path)) break;
      folders.set(folder, new Set([path]));
    }
  }
  return folders;
}

const NOTHING = () => false;

/** By what is hidden. An edit adds no file, so all trees of a commit share them. */
const searchesOf = perObject((_: Listing) => perObject((_: object) => new Map<string, string[]>()));

export class Tree {
  private constructor(
    private readonly listing: Listing,
    readonly read: (file: string) => Promise<Sections>,
    /** Undefined for a file that has yet to be read. */
    readonly atHand: (file: string) => Sections | undefined,
    private readonly isHidden: (file: string) => boolean = NOTHING,
  ) {}

  /** What is asked for at one time is loaded in one call. */
  static of(listing: Listing, load: (files: string[]) => Promise<ReadonlyMap<string, Sections>>): Tree {
    const asked = new Map<string, Promise<Sections>>();
    const atHand = new Map<string, Sections>();
    let batch: { files: string[]; loaded: ReturnType<typeof load> } | undefined;
    const begin = (files: string[]) => ({
      files,
      loaded: new Promise(setImmediate).then(() => {
        batch = undefined;
        return load(files);
      }),
    });
    const read = (file: string) => {
      let sections = asked.get(file);
      if (sections) return sections;
      batch ??= begin([]);
      batch.files.push(file);
      sections = batch.loaded.then((all) => atHand.set(file, all.get(file) ?? []).get(file) as Sections);
      asked.set(file, sections);
      return sections;
    };
    return new Tree(listing, read, (file) => atHand.get(file));
  }

  isFolder(path: string): boolean {
    return this.listing.has(path);
  }

  isFile(path: string): boolean {
    return !this.isFolder(path) && this.listing.get(posix.dirname(path))?.has(path) === true && !this.isHidden(path);
  }

  /** The files below a folder, and the folders that are not entered, sorted. */
  below(folder: string, enters: (folder: string) => boolean): string[] {
    return [...(this.listing.get(folder) ?? [])].sort().flatMap((path) => {
      if (this.isFolder(path)) return enters(path) ? this.below(path, enters) : path;
      return this.isHidden(path) ? [] : path;
    });
  }

  /** For a search that goes only by the names of files. */
  once(search: string, find: () => string[]): string[] {
    const known = searchesOf(this.listing)(this.isHidden);
    const paths = known.get(search) ?? find();
    known.set(search, paths);
    return paths;
  }

  with(edits: { get(file: string): Sections | undefined }): Tree {
    const read = async (file: string) => edits.get(file) ?? this.read(file);
    return new Tree(this.listing, read, (file) => edits.get(file) ?? this.atHand(file), this.isHidden);
  }

  without(isHidden: (file: string) => boolean): Tree {
    return new Tree(this.listing, this.read, this.atHand, isHidden);
  }
}
