import { parseScheduleRequest } from '../../src/service/schedule/request.js';

/** By default it is due once in four years. With `signer`, it is that person's request. */
export async function scheduleOn(team, name, type, written, { cron = '0 9 29 2 *', signer = undefined } = {}) {
  const request = parseScheduleRequest({ name, type, input: written, cron: [cron] }, Date.now());
  const toSign = { type, input: request.input, standing: true };
  const signed = signer && (await (await team.as(signer)).ask('/api/requests/sign', toSign));
  return team.options.runs.createSchedule({ ...request, input: { ...request.input, ...signed } });
}
