/** Shows schedules, and pauses, resumes and triggers them. */
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { decodeJwt } from 'jose/jwt/decode';
import { z } from 'zod';
import { isSame } from '../../api/approval.js';
import { Refusal, refusal } from '../../api/errors.js';
import { parseInput } from '../../api/parse.js';
import { say } from '../../api/reasons.js';
import { dig, isJsonObject } from '../../lib/json.js';
import { personOf, type Signer } from '../../run/statement.js';
import { noWorker, type ScheduleView } from '../../service/runs/index.js';
import { kindOf } from '../../upgrades/index.js';
import type { Access } from '../access.js';
import type { Schedule } from '../api.js';
import type { Context } from '../context.js';
import { windowsOf } from '../windows.js';

const changeSchema = z.strictObject({ revision: z.string().optional() });

type OfSchedule = { Params: { schedule: string } };

/** None stands for all: a fleet's clusters are known only once it runs. */
function clustersOf({ type, input }: ScheduleView): string[] {
  const cluster = type !== 'upgradeFleet' && dig(input, 'cluster');
  return typeof cluster === 'string' ? [cluster] : [];
}

const startsRuns = ({ type }: ScheduleView) => type === 'upgradeFleet' || kindOf(type) !== undefined;

/** Not verified: a worker may still trust a key that this console has given up, and this only ever refuses. */
function signerOf(statement: unknown) {
  try {
    return personOf(decodeJwt<Signer>(String(statement)));
  } catch {
    return undefined;
  }
}

function shown(access: Access, schedule: ScheduleView): Schedule {
  // A viewer could otherwise ask for this run in the name of the schedule's creator.
  const input = isJsonObject(schedule.input) ? { ...schedule.input, signed: undefined } : schedule.input;
  const mayChange = access.may('operator', clustersOf(schedule));
  return { ...schedule, input, windows: windowsOf(schedule), mayChange, startsRuns: startsRuns(schedule) };
}

export function addScheduleRoutes(app: FastifyInstance, { runs, accessOf }: Context): void {
  app.get('/api/schedules', async (request): Promise<{ schedules: Schedule[] }> => {
    const access = await accessOf(request, 'viewer');
    const visible = (await runs.schedules()).filter((each) => access.may('viewer', clustersOf(each)));
    return { schedules: visible.map((each) => shown(access, each)) };
  });

  async function toChange(request: FastifyRequest<OfSchedule>) {
    const access = await accessOf(request, 'operator');
    const schedule = await runs.schedule(request.params.schedule);
    access.require('operator', clustersOf(schedule));
    const { revision = schedule.revision } = parseInput(changeSchema, request.body, 'the request');
    if (revision !== schedule.revision)
      throw refusal('schedule/not-shown', 'The schedule has changed since you were shown it.', 'Look at it again.');
    return { access, schedule, name: schedule.name };
  }

  /** Its run goes to the schedule's own task queue, as the request of whoever signed the schedule. */
  async function assertNoMoreThanOwn(access: Access, schedule: ScheduleView): Promise<void> {
    const named = clustersOf(schedule);
    const clusters = (await runs.clusters()).clusters.filter(({ name }) => name === (named[0] ?? name));
    // Another worker may mean another cluster by the same name.
    if (schedule.taskQueue !== (clusters[0]?.taskQueue ?? runs.target.taskQueue)) access.require('operator', []);
    const signer = signerOf(dig(schedule.input, 'signed', 'request'));
    const mayApprove = clusters.some((each) => each.needsSecondPerson && access.may('approver', [each.name]));
    if (!signer || isSame(signer, personOf(access.user)) || !mayApprove) return;
    throw refusal(
      'role/own-approver',
      say`The run would count as the request of ${{ user: signer.name }}, so you could approve what you have set off.`,
      'Ask that person, or an operator who is no approver. Or plan and start the upgrade yourself.',
    );
  }

  for (const [change, done] of [
    ['pause', 'Paused'],
    ['resume', 'Resumed'],
  ] as const) {
    app.post<OfSchedule>(`/api/schedules/:schedule/${change}`, async (request) => {
      const { access, name } = await toChange(request);
      await runs.changeSchedule(name, change, `${done} by ${access.user.name}`);
      return { message: `${done} the schedule "${name}".` };
    });
  }

  app.post<OfSchedule>('/api/schedules/:schedule/trigger', async (request) => {
    const { access, schedule, name } = await toChange(request);
    await assertNoMoreThanOwn(access, schedule);
    // The run would wait for a worker, and begin when nobody expects it.
    if (!(await runs.hasWorker(schedule.taskQueue))) throw new Refusal(noWorker(schedule.taskQueue));
    const [{ workflowId }] = await runs.triggerSchedule(name);
    return { message: `The schedule "${name}" has started a run.`, workflowId };
  });
}
