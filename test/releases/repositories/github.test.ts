import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { SourceError } from '../../../src/lib/net/http.js';
import { sha256 } from '../../../src/releases/digest.js';
import { errorOf, refusalOf } from '../../lib/text/support.js';
import { serve } from '../servers.js';
import { configMap, DEMO, metadata, releasesFor } from '../support.js';

const TOKEN = 'ghp_sample_token';
const FILES = { 'components.yaml': configMap('a'), 'metadata.yaml': metadata() };

/** A stand-in for GitHub's REST API, download links and file store, as its documentation describes them. */
async function github(list, { isPrivate = false, intercept = (_request) => undefined, stored = FILES } = {}) {
  const repo = `acme/${randomUUID()}`;
  const names = Object.keys(FILES);
  const all = list.map((each) => ({
    draft: false,
    published_at: '2026-01-02T03:04:05Z',
    assets: names.map((name, id) => ({ id, name, digest: `sha256:${sha256(FILES[name])}` })),
    ...(typeof each === 'string' ? { tag_name: each } : each),
  }));
  const published = (tag) => all.find((each) => each.tag_name === decodeURIComponent(tag) && !each.draft);
  const store = await serve(({ path, headers }) =>
    headers.authorization ? { status: 400 } : { body: stored[path.slice(1)] },
  );
  const toStore = (name) => ({ status: 302, headers: { location: `${store.url}/${name}?signature=x` } });
  const web = await serve((request) => {
    const [tag, name] = request.path.replace(`/${repo}/releases/download/`, '').split('/');
    const found = !isPrivate && published(tag)?.assets.some((each) => each.name === name);
    return intercept(request) ?? (found ? toStore(name) : undefined);
  });
  const api = await serve((request) => {
    const { path, url, headers } = request;
    const forced = intercept(request);
    if (forced) return forced;
    if (!headers['user-agent']) return { status: 403 };
    if (headers.authorization && headers.authorization !== `Bearer ${TOKEN}`)
      return { status: 401, body: { message: 'Bad credentials' } };
    if (isPrivate && !headers.authorization) return undefined;
    const [, kind, id] = /\/releases(?:\/(\w+)\/(.+))?$/.exec(path);
    if (kind === 'tags') return published(id) && { body: published(id) };
    if (kind === 'assets') return headers.accept === 'application/octet-stream' ? toStore(names[id]) : { body: { id } };
    const visible = all.filter((each) => !each.draft || headers.authorization);
    const [page, size] = [
      Number(url.searchParams.get('page') ?? 1),
      Math.min(100, Number(url.searchParams.get('per_page') ?? 30)),
    ];
    const link = (number, rel) =>
      `<${url.origin}/repositories/1/releases?per_page=${size}&page=${number}>; rel="${rel}"`;
    const links = [
      page > 1 && link(page - 1, 'prev'),
      page * size < visible.length && link(page + 1, 'next'),
      link(1, 'first'),
    ];
    return { body: visible.slice((page - 1) * size, page * size), headers: { link: links.filter(Boolean).join(', ') } };
  });
  const url = `https://github.com/${repo}/releases/latest/components.yaml`;
  const open = (env = {}, options = {}) =>
    releasesFor(
      {
        providers: [
          { ...DEMO, url },
          { ...DEMO, name: 'sibling', url },
        ],
      },
      { PAWL_GITHUB_API_URL: api.url, PAWL_GITHUB_URL: web.url, ...env },
      {},
      options,
    );
  return { api, web, store, url, open };
}

describe('GitHub releases', () => {
  it('lists every page once for all providers of a repository, without drafts or other tags', async () => {
    const tags = Array.from({ length: 230 }, (_, index) => `v1.${index}.0`);
    const hub = await github([{ tag_name: 'v9.0.0', draft: true }, 'chart-1.0.0', ...tags.toReversed()]);
    const { releases, progress } = await hub.open({ GITHUB_TOKEN: TOKEN });
    expect(await Promise.all([releases.versions(DEMO), releases.versions({ ...DEMO, name: 'sibling' })])).toEqual([
      tags,
      tags,
    ]);
    expect(await releases.publishedAt(DEMO, 'v1.3.0')).toBe('2026-01-02T03:04:05.000Z');
    expect(hub.api.requests).toHaveLength(3);
    expect(progress).toEqual([expect.stringContaining('Listing the releases of github.com/acme/')]);
    const message = await refusalOf(releases.renderProvider(DEMO, 'v1.100.1', 'n'), 'version');
    expect(message).toContain(hub.url);
    expect(message).toMatch(/v1\.100\.0, v1\.101\.0.* and 218 more, up to v1\.229\.0/);
  });

  it('asks again only whether the list has changed, and not at all within its max-age', async () => {
    const state = { tags: ['v1.0.0'], maxAge: 0 };
    const intercept = ({ headers }) => {
      const answer = { etag: `"${state.tags}"`, 'cache-control': `private, max-age=${state.maxAge}` };
      const body = state.tags.map((tag_name) => ({ tag_name }));
      return headers['if-none-match'] === answer.etag ? { status: 304, headers: answer } : { body, headers: answer };
    };
    const hub = await github([], { intercept });
    const versions = async (env = { GITHUB_TOKEN: TOKEN }) => (await hub.open(env)).releases.versions(DEMO);
    expect([await versions(), await versions()]).toEqual([['v1.0.0'], ['v1.0.0']]);
    Object.assign(state, { tags: ['v1.0.0', 'v1.1.0'], maxAge: 60 });
    expect([await versions(), await versions(), await versions({})]).toEqual([state.tags, state.tags, state.tags]);
    expect(hub.api.requests.map((each) => each.headers['if-none-match'])).toEqual([
      undefined,
      '"v1.0.0"',
      '"v1.0.0"',
      undefined,
    ]);
  });

  it('downloads a public file once, with no API call and no token', async () => {
    const hub = await github(['v1.0.0+build.1']);
    for (const _run of [1, 2]) {
      const { releases } = await hub.open({ GITHUB_TOKEN: TOKEN });
      expect((await releases.renderProvider(DEMO, '1.0.0+build.1', 'n')).objects).toHaveLength(2);
    }
    expect(hub.api.requests).toEqual([]);
    expect(hub.web.requests.map((each) => each.headers.authorization)).toEqual([undefined]);
  });

  it.each([{}, { GITHUB_TOKEN: TOKEN }])(
    'skips a newest tag that has no files, with a warning (cluster-api#8966) %j',
    async (env) => {
      const { releases } = await (await github([{ tag_name: 'v1.1.0', assets: [] }, 'v1.0.0'])).open(env);
      expect(await releases.releaseSeries(DEMO, 'v1.1.0')).toBeUndefined();
      expect(await releases.releaseSeries(DEMO, 'v1.1.0')).toBeUndefined();
      expect(releases.warnings).toMatchObject([
        { code: 'source/no-metadata', message: expect.stringContaining('Skipped infrastructure-demo v1.1.0') },
      ]);
      expect(await releases.releaseSeries(DEMO, 'v1.0.0')).toHaveLength(1);
      expect(await refusalOf(releases.renderProvider(DEMO, 'v1.1.0', 'n'), 'version')).toContain(
        'v1.1.0 has no components.yaml',
      );
    },
  );

  it('renders a named version while everything else is down (cluster-api#7889)', async () => {
    const intercept = ({ path }) => (path.includes('/download/v1.0.0/') ? undefined : { status: 503 });
    const { releases } = await (await github(['v1.1.0', 'v1.0.0'], { intercept })).open();
    expect((await releases.renderProvider(DEMO, 'v1.0.0', 'n')).objects).toHaveLength(2);
    const error = await errorOf(releases.versions(DEMO));
    expect(error).toBeInstanceOf(SourceError);
    expect(error.message).toMatch(/repos\/acme\/.*HTTP 503/);
  });

  it('uses the API where the public link fails', async () => {
    const intercept = ({ path }) => (path.includes('/download/') ? { status: 429 } : undefined);
    const { releases } = await (await github(['v1.0.0'], { intercept })).open();
    expect(await releases.releaseSeries(DEMO, 'v1.0.0')).toHaveLength(1);
  });

  it('reads a private asset, keeps the token from the store, and the file from those without the token', async () => {
    const hub = await github(['v1.0.0'], { isPrivate: true });
    const { releases, redactor } = await hub.open({ GITHUB_TOKEN: TOKEN });
    expect((await releases.renderProvider(DEMO, 'v1.0.0', 'n')).objects).toHaveLength(2);
    expect(hub.store.requests.map((each) => each.headers.authorization)).toEqual([undefined]);
    expect(redactor.text(TOKEN)).toBe('[redacted]');

    const anonymous = (await hub.open()).releases;
    await refusalOf(anonymous.renderProvider(DEMO, 'v1.0.0', 'n'), 'version');
    expect(await refusalOf(anonymous.versions(DEMO), 'source')).toContain('set GITHUB_TOKEN if it is private');
    expect(await refusalOf((await hub.open({ GITHUB_TOKEN: 'expired' })).releases.versions(DEMO), 'source')).toMatch(
      /401.*GITHUB_TOKEN/,
    );
  });

  it('refuses an asset that does not match its digest', async () => {
    const hub = await github(['v1.0.0'], { isPrivate: true, stored: { 'components.yaml': configMap('other') } });
    const { releases } = await hub.open({ GITHUB_TOKEN: TOKEN });
    expect(await refusalOf(releases.renderProvider(DEMO, 'v1.0.0', 'n'), 'source')).toContain(
      'does not match its digest',
    );
  });

  it('follows a renamed repository with its token', async () => {
    const intercept = ({ path }) =>
      path.startsWith('/repos/') ? { status: 301, headers: { location: '/repositories/1/releases' } } : undefined;
    const { releases } = await (await github(['v1.0.0'], { isPrivate: true, intercept })).open({ GITHUB_TOKEN: TOKEN });
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0']);
  });

  it('says when the primary rate limit ends, and does not ask again', async () => {
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(Math.floor(Date.now() / 1000) + 3000) };
    const hub = await github([], { intercept: () => ({ status: 403, headers }) });
    const error = await errorOf((await hub.open()).releases.versions(DEMO));
    expect(error).toBeInstanceOf(SourceError);
    expect(error.message).toMatch(/rate limit .* until \d{4}-.*Set GITHUB_TOKEN/);
    expect(error.retryAfterMs).toBeGreaterThan(2_000_000);
    expect(hub.api.requests).toHaveLength(1);
  });

  it('waits out a short secondary limit, and leaves a long one to a later try', async () => {
    const answers = [
      { status: 403, body: { message: 'You have exceeded a secondary rate limit.' } },
      { status: 429, headers: { 'retry-after': '0' } },
    ];
    const { releases, progress } = await (await github(['v1.0.0'], { intercept: () => answers.shift() })).open();
    expect((await errorOf(releases.versions(DEMO))).retryAfterMs).toBe(60_000);
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0']);
    expect(progress.at(-1)).toContain("GitHub's rate limit");
  });

  it('stops waiting when it is cancelled', async () => {
    const controller = new AbortController();
    const hub = await github([], { intercept: () => ({ status: 429, headers: { 'retry-after': '9' } }) });
    const progress = (text) => text.startsWith('Waiting') && controller.abort();
    const { releases } = await hub.open({}, { signal: controller.signal, progress });
    expect((await errorOf(releases.versions(DEMO))).name).toBe('AbortError');
  });
});
