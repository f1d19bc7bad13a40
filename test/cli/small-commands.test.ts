import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { Command } from 'commander';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { refusal } from '../../src/api/errors.js';
import { offersFor } from '../../src/cli/completion/offers.js';
import { SCRIPTS } from '../../src/cli/completion/scripts.js';
import { assertNoOpenFleet, settleCluster } from '../../src/cli/default-cluster.js';
import { createProgram } from '../../src/cli/program.js';
import { SHIPPED } from '../../src/config/shipped-tables.js';
import { folderWith } from '../lib/text/support.js';
import { runHere } from './in-process.js';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

test('`pawl version` needs no configuration that works', async () => {
  const env = { PAWL_CONFIG: 'missing.yaml', TEMPORAL_PROFILE: 'missing' };
  const { stdout: plain } = await runHere(['--version']);
  expect((await runHere(['version'], env)).stdout).toContain(`pawl ${plain}Tables of releases from ${SHIPPED.date}`);
  const { stdout } = await runHere(['version', '-o', 'json'], env);
  expect(JSON.parse(stdout)).toMatchObject({ version: plain.trim(), tables: { date: SHIPPED.date } });
});

describe('completion', () => {
  const program = createProgram();
  const offers = (line) => offersFor(program, line.split(' ')).map((offer) => offer.split('\t')[0]);

  test.each([
    ['sch', ['schedule']],
    ['schedule de', ['describe', 'delete']],
    ['--config status upgrade ap', ['apply']],
    ['upgrade apply --dry-run --on-f', ['--on-failure']],
    ['upgrade apply --on-failure ', ['block', 'rollback']],
    ['report -o p', ['prometheus']],
    ['list --output=j', ['json']],
    ['fleet plan -f ', [':files']],
    ['status --kubeconfig=a', [':files']],
    ['mirror ', [':files']],
    ['mirror here ', []],
    ['status --cluster ', []],
    ['completion ', ['bash', 'zsh', 'fish']],
    ['--conf', []],
    ['status --nonsense=', []],
  ])('"%s"', (line, expected) => expect(offers(line)).toEqual(expected));

  test('is asked for with the words as they are', async () => {
    expect((await runHere(['__complete', 'list', '-o=x', '--lim'])).stdout).toBe('--limit\thow many finished runs\n');
  });

  const DRIVERS = {
    bash: 'COMP_LINE=$LINE COMP_POINT=${#LINE}; _pawl; echo "${COMPREPLY[@]}"',
    fish: 'complete -C $LINE',
  };
  for (const [shell, driver] of Object.entries(DRIVERS)) {
    const isMissing = spawnSync(shell, ['--version']).error !== undefined;
    test.skipIf(isMissing)(`${shell}, where it is installed, passes the words on and runs none of them`, () => {
      const folder = folderWith({ pawl: '#!/bin/sh\nprintf "[%s]" "$@" > "$HOME/asked"; printf "json\\tas data\\n"' });
      spawnSync('chmod', ['+x', join(folder, 'pawl')]);
      const env = { PATH: `${folder}:${process.env.PATH}`, HOME: folder, LINE: 'pawl list $HOME -i a:v1 --output=j' };
      const { stdout } = spawnSync(shell, ['-c', `${SCRIPTS[shell]}\n${driver}; cat ~/asked`], {
        env,
        encoding: 'utf8',
      });
      expect(stdout).toMatch(/^(--output=)?json\b.*\n\[__complete\]\[list\]\[\$HOME\]\[-i\]\[a:v1\]\[--output=j\]$/);
    });
  }
});

describe('the default cluster', () => {
  async function settled(names, { variable = '', flag = undefined } = {}) {
    vi.stubEnv('PAWL_CLUSTER', variable);
    const notes = vi.spyOn(process.stderr, 'write').mockClear().mockReturnValue(true);
    const target = { mode: 'client', cluster: flag };
    const clusters = async () => {
      if (!names) throw refusal('no-worker/none', 'No worker answers.', '');
      return { clusters: names.map((name) => ({ name })) };
    };
    const command = new Command();
    await settleCluster({ target, clusters }, command);
    expect(command.opts().cluster).toBe(flag ? undefined : target.cluster);
    return [target.cluster, notes.mock.calls.join('')];
  }

  test("is the flag's, else the variable's, else the only one, and is shown unless it was typed", async () => {
    expect(await settled(['a'], { variable: 'b', flag: 'c' })).toEqual(['c', '']);
    expect(await settled(['a'], { variable: 'b' })).toEqual(['b', expect.stringContaining('"b", from PAWL_CLUSTER')]);
    expect(await settled(['a'])).toEqual(['a', expect.stringContaining('"a", the worker\'s only one')]);
  });

  test('is never one of several, nor a guess where the worker does not say', async () => {
    expect(await settled(['a', 'b'])).toEqual([undefined, expect.stringContaining('a, b')]);
    expect(await settled(undefined)).toEqual([undefined, expect.stringContaining('No worker answers.')]);
  });

  test("does not send a control to one of an open fleet's runs", async () => {
    const [child, fleet] = [
      { run: 'child', type: 'upgradeWorkloadCluster' },
      { run: 'all', type: 'upgradeFleet' },
    ];
    const abort = (open, cluster?) => {
      const find = async ({ only }) => {
        const wanted = await Promise.all(open.map(only));
        return open.filter((_, index) => wanted[index]);
      };
      return assertNoOpenFleet({ target: { cluster }, find }, 'abort');
    };
    await expect(abort([child, fleet])).rejects.toMatchObject({
      causes: [{ code: 'usage/run-or-fleet', remedy: expect.stringContaining('pawl abort all') }],
    });
    await expect(Promise.all([abort([child]), abort([child, fleet], 'a')])).resolves.toBeDefined();
  });

  test('is a context in embedded mode, so that the current one is not taken in its place', async () => {
    const folder = folderWith({ kubeconfig: 'current-context: dev\ncontexts: [{name: dev}]' });
    const env = { KUBECONFIG: join(folder, 'kubeconfig'), PAWL_CLUSTER: 'prod' };
    expect((await runHere(['status'], env)).stderr).toContain('There is no context "prod"');
    expect((await runHere(['status', '--kubeconfig-context=qa'], env)).stderr).toContain('There is no context "qa"');
  });
});
