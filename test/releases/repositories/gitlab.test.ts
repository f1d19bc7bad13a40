import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { refusalOf } from '../../lib/text/support.js';
import { serve } from '../servers.js';
import { configMap, DEMO, releasesFor } from '../support.js';

const TOKEN = { GITLAB_ACCESS_TOKEN: 'glpat-sample' };
const DEPLOY_LOGIN = `Basic ${Buffer.from('deploy:p@ssword').toString('base64')}`;

/** A stand-in for GitLab's generic packages, with one package a page. A deploy token may download but not list. */
async function gitlab(version, env, login = '') {
  const base = `/api/v4/projects/group%2F${randomUUID()}/packages`;
  const packages = [
    ['demo', 'v1.0.0'],
    ['demo-extras', 'v5.0.0'],
    ['demo', 'v1.1.0'],
  ];
  const server = await serve(({ path, url, headers: { authorization } }) => {
    if (authorization !== 'Bearer glpat-sample' && (authorization !== DEPLOY_LOGIN || path === base))
      return { status: 401 };
    if (path !== base)
      return packages.some(([name, tag]) => path === `${base}/generic/${name}/${tag}/c.yaml`)
        ? { body: configMap('a') }
        : undefined;
    const page = Number(url.searchParams.get('page') ?? 1);
    const [name, tag] = packages[page - 1];
    const headers = page < packages.length ? { link: `<${url.origin}${base}?page=${page + 1}>; rel="next"` } : {};
    return { headers, body: [{ name, version: tag, created_at: `2026-01-0${page}T00:00:00.000Z` }] };
  });
  const url = `${server.url.replace('//', `//${login}`)}${base}/generic/demo/${version}/c.yaml`;
  return releasesFor({ providers: [{ ...DEMO, url }] }, env);
}

describe('GitLab generic packages', () => {
  it('offers the version in the URL, and fetches any that is named', async () => {
    const { releases } = await gitlab('v1.0.0', TOKEN);
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0']);
    expect((await releases.renderProvider(DEMO, 'v1.1.0', 'n')).source).toMatch(/generic\/demo\/v1.1.0\/c.yaml$/);
    expect(await refusalOf(releases.renderProvider(DEMO, 'v1.2.0', 'n'), 'version')).toContain('v1.0.0');
  });

  it('lists and dates the versions for latest', async () => {
    const { releases } = await gitlab('latest', TOKEN);
    expect(await releases.versions(DEMO)).toEqual(['v1.0.0', 'v1.1.0']);
    expect(await releases.publishedAt(DEMO, 'v1.1.0')).toBe('2026-01-03T00:00:00.000Z');
  });

  it('takes a login from the URL and never shows it', async () => {
    const { releases, redactor } = await gitlab('v1.0.0', {}, 'deploy:p%40ssword@');
    const { source } = await releases.renderProvider(DEMO, 'v1.0.0', 'n');
    expect(source + releases.sourceOf(DEMO)).not.toMatch(/deploy|ssword/);
    expect(redactor.text('p@ssword')).toBe('[redacted]');
    expect(await releases.publishedAt(DEMO, 'v1.0.0')).toBeUndefined();
  });

  it.each([
    [
      'GitLab',
      TOKEN,
      'PAWL_GITLAB_HOSTS',
      (origin) => `${origin}/api/v4/projects/1/packages/generic/demo/latest/c.yaml`,
    ],
    ['OCI', { OCI_ACCESS_TOKEN: 'glpat-sample' }, 'PAWL_OCI_HOSTS', (origin) => `oci+${origin}/demo`],
  ])('sends a token for %s only to the host that it is for', async (_kind, token, setting, urlAt) => {
    const told = new Set();
    const host = (name) =>
      serve(({ headers, url }) => {
        if (headers.authorization?.includes('glpat-sample')) told.add(name);
        return { status: 401, headers: { 'www-authenticate': `Bearer realm="${url.origin}/token"` } };
      });
    const [ours, theirs] = await Promise.all([host('ours'), host('theirs')]);
    const OTHER = { ...DEMO, name: 'other' };
    const providers = [
      { ...DEMO, url: urlAt(ours.url) },
      { ...OTHER, url: urlAt(theirs.url) },
    ];

    const unsure = await releasesFor({ providers }, token);
    expect(await refusalOf(unsure.releases.versions(OTHER), 'source')).toContain(setting);
    expect([...told]).toEqual([]);
    const { releases } = await releasesFor({ providers }, { ...token, [setting]: new URL(ours.url).host });
    await Promise.allSettled([releases.versions(DEMO), releases.versions(OTHER)]);
    expect([...told]).toEqual(['ours']);
  });

  it('names the token where it is refused', async () => {
    const { releases } = await gitlab('latest', {});
    expect(await refusalOf(releases.renderProvider(DEMO, 'v1.0.0', 'n'), 'source')).toContain('GITLAB_ACCESS_TOKEN');
    expect(await refusalOf(releases.versions(DEMO), 'source')).toContain('GITLAB_ACCESS_TOKEN');
  });
});
