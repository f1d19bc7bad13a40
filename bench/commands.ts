import { spawnTethered, type TetheredProcess } from '../src/lib/tools/process.js';
import { startUpgrade } from './comparison.js';
import { BUILDS, isolated, measure, median, printTable, settle, startPawl, THIS_BUILD } from './measure.js';
import { targetFlags, withRecordedState } from './work.js';

const HEAD = ['Wall time (s)', 'Until its first result (s)', 'Requests', 'Peak memory (MB)'];

/** The commands that write nothing. Each build has a lab of its own, since it upgrades that on the way. */
export async function otherCommands(runs: number): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const build of BUILDS) {
    await withRecordedState('init-v1.10.10', async (lab) => {
      async function repeat(name: string, start: () => TetheredProcess): Promise<void> {
        await settle();
        const all: number[][] = [];
        for (let run = 0; run < runs; run++) {
          const { wallS, untilOutputS, requests, memoryMb } = await measure(lab, start);
          all.push([wallS, untilOutputS, requests, memoryMb]);
        }
        rows.push([name, ...HEAD.map((_, column) => median(all.map((each) => each[column] ?? Number.NaN)))]);
      }
      const plan = ['upgrade', 'plan', ...targetFlags(lab).filter((flag) => flag.startsWith('--config'))];
      const apply = () => startUpgrade(lab, build, targetFlags(lab));
      const clusterctl = build === THIS_BUILD && process.env.CLUSTERCTL;
      if (clusterctl) await repeat('clusterctl: plan', () => spawnTethered(clusterctl, plan, { env: isolated(lab) }));
      await repeat(`${build.name}: plan --no-preview`, () => startPawl(lab, [...plan, '--no-preview'], {}, build));
      await repeat(`${build.name}: plan`, () => startPawl(lab, plan, {}, build));
      await measure(lab, apply);
      await repeat(`${build.name}: apply, with nothing to do`, apply);
    });
  }
  printTable(`Other commands, medians of ${runs}`, [['', ...HEAD], ...rows]);
}
