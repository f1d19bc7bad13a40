import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { ownOrVisit } from '../../../src/service/embedded/ownership.js';
import { EmbeddedServer } from '../../../src/service/embedded/server.js';
import { pawlHome, StateFolder } from '../../../src/service/embedded/state.js';

const root = mkdtempSync(join(tmpdir(), 'pawl-own-'));
afterAll(() => rmSync(root, { recursive: true }));

it.each([['short'], ['long-'.repeat(40)]])(
  'gives a folder to one of many who start at once, again and again (%#)',
  async (name) => {
    const folder = join(root, name);
    mkdirSync(folder);
    for (let round = 1; round <= 4; round++) {
      const places = await Promise.all(Array.from({ length: 8 }, () => ownOrVisit(folder)));
      const owners = places.filter((place) => place.role === 'owner');
      const guests = places.filter((place) => place.role === 'guest');
      expect(owners).toHaveLength(1);
      owners[0].announce(`address-${round}`);
      expect(await Promise.all(guests.map((guest) => guest.address))).toEqual(Array(7).fill(`address-${round}`));
      expect(owners[0].guests()).toBe(7);
      owners[0].release();
      await Promise.all(guests.map((guest) => guest.ownerGone));
    }
    expect(readdirSync(folder)).toEqual(['owner-4']);
  },
);

it('tells a guest where the owner leaves without having served', async () => {
  const folder = mkdtempSync(join(root, 'x'));
  writeFileSync(join(folder, 'owner-3'), 'restored from a backup');
  const owner = await ownOrVisit(folder);
  const guest = await ownOrVisit(folder);
  owner.release();
  expect([owner.role, guest.role, await guest.address]).toEqual(['owner', 'guest', undefined]);
});

it('keeps state private, inside its home, and in a format that it knows', async () => {
  const state = new StateFolder({ PAWL_HOME: join(root, 'home') }, '../../uid');
  await state.prepare();
  expect(state.path).toBe(join(root, 'home/clusters/______uid'));
  expect([state.path, join(root, 'home')].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
  writeFileSync(join(state.path, 'format'), '3\n');
  await expect(state.prepare()).rejects.toThrow(/has the format "3"/);
  await expect(new StateFolder({ PAWL_HOME: join(state.path, 'format') }, 'uid').prepare()).rejects.toThrow(
    /Set PAWL_HOME/,
  );
});

it('finds its home by the XDG rules', () => {
  expect(pawlHome({ HOME: '/h', XDG_STATE_HOME: '/s' })).toBe('/s/pawl');
  expect(pawlHome({ HOME: '/h', XDG_STATE_HOME: 'relative' })).toBe('/h/.local/state/pawl');
});

it('says how to get past a damaged database', async () => {
  const state = new StateFolder({ PAWL_HOME: join(root, 'damaged') }, 'uid');
  await state.prepare();
  writeFileSync(state.database, 'not a database, but long enough to be read as one'.repeat(100));
  const server = await EmbeddedServer.launch(state, () => {});
  await expect(server.ready).rejects.toThrow(`move ${state.path} away`);
});
