import { dump } from 'js-yaml';
import { onTestFinished } from 'vitest';
import { Applier } from '../../../lab/git/applier.js';
import { waitFor } from '../../../lab/wait.js';
import { windowClock } from './window-clock.js';

export const TOKEN_VARIABLE = 'GIT_TOKEN';

export function gitConfig(repository, pullRequests = false, more = {}) {
  const forge = pullRequests && { pullRequests: { forge: 'gitea', pollEvery: '1s' } };
  return { url: repository.url, path: 'prod', tokenFromEnv: TOKEN_VARIABLE, ...forge, ...more };
}

/** Live objects as a team keeps them: with comments, and with the namespace left to Flux. */
export function asFile(objects) {
  const documents = objects.map(({ apiVersion, kind, metadata: { name, labels }, spec }) => {
    const text = dump({ apiVersion, kind, metadata: { name, labels }, spec }, { indent: 4 });
    return `# The ${kind}\n${text.replace(/^( +version: .*)$/m, '$1  # Ask before you change it')}`;
  });
  return documents.join('---\n');
}

/** Has a stand-in for Flux apply the repository's folder `prod`, until the test ends. */
export async function startFlux(lab, repository, options) {
  const flux = await new Applier(lab.kube, repository, { path: 'prod', ...options }).start();
  onTestFinished(() => flux.stop());
  return flux;
}

/** The open pull request whose merge the run waits for. */
export async function awaitedPull(run, repository) {
  return waitFor(
    'an open pull request',
    async () => {
      const { waiting } = await run.until(
        (status) => /^the merge of/.test(status.waiting?.on) && status.phase === 'running',
      );
      return (await repository.pulls()).find(
        ({ html_url: url, state }) => state === 'open' && waiting.on.endsWith(url),
      );
    },
    { intervalMs: 300 },
  );
}

/** Merges whatever is opened, until `ending` has come. */
export async function mergingAll(repository, ending) {
  let ended = false;
  const over = ending.finally(() => (ended = true));
  over.catch(() => {});
  while (!ended) {
    const open = (await repository.pulls()).find(({ state }) => state === 'open');
    if (open) await repository.merge(open);
    else await new Promise((resolve) => setTimeout(resolve, 500));
  }
  return over;
}

export const statesOf = async (repository) =>
  (await repository.pulls()).map(({ state, merged }) => (merged ? 'merged' : state));

/** The newest pull request, once it is a draft or no longer is. */
export function untilDraft(repository, draft) {
  const look = async () => (await repository.pulls()).slice(-1).find((pull) => pull.draft === draft);
  return waitFor(`a pull request with draft: ${draft}`, look, { intervalMs: 300 });
}

/** A pause holds the open pull request and a resume frees it. Then the window shuts, which holds it again. */
export async function holdByPauseThenWindow(run, repository) {
  await run.send('pause');
  await untilDraft(repository, true);
  await run.send('resume');
  await untilDraft(repository, false);
  windowClock.shut();
  await untilDraft(repository, true);
}
