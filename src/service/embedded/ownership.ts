/**
 * Which process owns a state folder. The owner listens on a Unix socket there, so the kernel says whether it lives:
 * no process id is trusted, and `kill -9` frees the folder at once. A dead socket is never replaced, which two
 * starters could both do; the next owner links its own under the next number, which only one can.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { link, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A socket's path may have 103 bytes on macOS, and this leaves room for its name. */
const LONGEST_FOLDER = 80;

export interface Ownership {
  role: 'owner';
  /** Tells every guest, now and later, where the server is. */
  announce(address: string): void;
  guests(): number;
  release(): void;
}

export interface Visit {
  role: 'guest';
  /** Undefined where the owner left without announcing one. */
  address: Promise<string | undefined>;
  ownerGone: Promise<void>;
  release(): void;
}

export function ownOrVisit(folder: string): Promise<Ownership | Visit> {
  return withShortPath(folder, async (path) => {
    for (;;) {
      const last = Math.max(0, ...(await numbersIn(path)));
      const owner = last === 0 ? 'dead' : await tryOwner(socketOf(path, last));
      const taken = owner === 'dead' ? await own(path, last + 1) : owner;
      if (taken) return taken;
      await sleep(10);
    }
  });
}

function socketOf(folder: string, number: number): string {
  return join(folder, `owner-${number}`);
}

async function numbersIn(folder: string): Promise<number[]> {
  return (await readdir(folder)).flatMap((name) => /^owner-(\d+)$/.exec(name)?.[1] ?? []).map(Number);
}

/** Undefined where the answer is not yet clear. */
async function tryOwner(path: string): Promise<Visit | 'dead' | undefined> {
  const socket = connect(path).setEncoding('utf8');
  const ownerGone = new Promise<void>((resolve) => socket.on('close', () => resolve()));
  const address = new Promise<string | undefined>((resolve) => {
    let heard = '';
    socket.on('data', (text) => {
      heard += text;
      if (heard.endsWith('\n')) resolve(heard.trim());
    });
    void ownerGone.then(() => resolve(undefined));
  });
  socket.on('error', () => {});
  try {
    await once(socket, 'connect');
    return { role: 'guest', address, ownerGone, release: () => socket.destroy() };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // A folder that was copied or restored has an ordinary file here.
    if (code === 'ECONNREFUSED' || code === 'ENOTSOCK') return 'dead';
    if (code === 'ENOENT' || code === 'EAGAIN' || code === 'ECONNRESET') return undefined;
    throw error;
  }
}

async function own(folder: string, number: number): Promise<Ownership | undefined> {
  const guests = new Set<Socket>();
  let announcement = '';
  const server = createServer((guest) => {
    guests.add(guest);
    guest.on('error', () => {}).on('close', () => guests.delete(guest));
    guest.resume().write(announcement);
  });
  const release = () => {
    server.close();
    for (const guest of guests) guest.destroy();
  };

  // It listens before it gets its name, so that nobody finds it and takes it for dead.
  const unnamed = join(folder, `draft-${randomBytes(6).toString('hex')}`);
  await once(server.listen(unnamed), 'listening');
  try {
    await link(unnamed, socketOf(folder, number));
  } catch (error) {
    release();
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return undefined;
    throw error;
  } finally {
    await rm(unnamed, { force: true });
  }

  // A slow starter may have taken a number that a later owner had already cleared away.
  const numbers = await numbersIn(folder);
  if (numbers.some((each) => each > number)) return void release();
  await Promise.all(numbers.filter((each) => each < number).map((each) => rm(socketOf(folder, each), { force: true })));
  const announce = (address: string) => {
    announcement = `${address}\n`;
    for (const guest of guests) guest.write(announcement);
  };
  return { role: 'owner', announce, guests: () => guests.size, release };
}

async function withShortPath<T>(folder: string, work: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(folder) <= LONGEST_FOLDER) return work(folder);
  // Not TMPDIR, which may be just as long.
  const holder = await mkdtemp('/tmp/pawl-');
  try {
    await symlink(folder, join(holder, 'state'));
    return await work(join(holder, 'state'));
  } finally {
    await rm(holder, { recursive: true, force: true });
  }
}
