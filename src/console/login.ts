/** Says who is behind a request, and has the routes by which they get a session. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { durationMs } from '../api/duration.js';
import { refusal } from '../api/errors.js';
import { parseInput } from '../api/parse.js';
import { say } from '../api/reasons.js';
import { whoAmI } from '../terminal/flags.js';
import { groupsIn, type User } from './claims.js';
import type { Settings } from './config.js';
import { IdentityProvider, type PendingLogin } from './oidc.js';
import { type Contents, packed, Seals, secondsFromNow, unpacking } from './sessions.js';

const LOGIN_MS = 10 * 60_000;
const LOCAL_SESSION_MS = 30 * 86_400_000;
/** Of name and value together. A browser drops a longer one in silence. */
const LONGEST_COOKIE = 4096;

const sha256 = (text: string) => createHash('sha256').update(text).digest();
const challengeSchema = z.strictObject({ challenge: z.string().regex(/^[\w-]{43}$/) });
const tradeSchema = z.strictObject({ code: z.string(), verifier: z.string() });

export class Logins {
  private readonly seals: Seals;
  private readonly provider: IdentityProvider | undefined;
  private readonly unpacked: ReturnType<typeof unpacking>;
  private readonly local: User = { sub: 'local', name: whoAmI(), groups: [] };

  /** `token` lets its bearer in where there is no OIDC. */
  constructor(
    private readonly settings: Settings,
    private readonly token: string,
  ) {
    const { oidc, roles, key, url } = settings;
    this.unpacked = unpacking(groupsIn(roles));
    this.seals = new Seals(key);
    this.provider = oidc && new IdentityProvider(oidc, settings, new URL('/auth/callback', url));
  }

  async userOf(request: FastifyRequest): Promise<User & { exp?: number }> {
    const bearer = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (bearer && this.isToken(bearer)) return this.local;
    const user = await this.seals.open('session', bearer ?? request.cookies[this.cookie(request, 'session')]);
    if (user) return this.unpacked(user);
    throw this.provider
      ? refusal('login/needed', 'You are not logged in.', 'Log in, in a browser or with `pawl login`.')
      : refusal('token/needed', 'You are not logged in.', 'Open the URL that `pawl console` printed, with its token.');
  }

  addRoutes(app: FastifyInstance): void {
    app.get<{ Querystring: { to?: unknown; token?: unknown } }>('/auth/login', async (request, reply) => {
      const { to, token } = request.query;
      // Only a path of the console's own, so that the link cannot lead elsewhere.
      const returnTo = typeof to === 'string' && /^\/(?![/\\])[!-~]{0,1500}$/.test(to) ? to : '/';
      if (!this.provider) {
        if (typeof token === 'string' && this.isToken(token))
          await this.setCookie(reply, 'session', this.local, LOCAL_SESSION_MS);
        return reply.redirect(returnTo);
      }
      return this.sendToProvider(reply, await this.provider.begin(), returnTo);
    });

    app.get('/auth/callback', async (request, reply) => {
      const pending = await this.seals.open('login', request.cookies[this.cookie(request, 'login')]);
      const answer = new URLSearchParams(request.url.replace(/^[^?]*/, ''));
      const { oidc } = this.settings;
      // Before anything of the answer is shown, or a link could put its own words on the page.
      if (pending?.state !== answer.get('state') || !pending || !this.provider || !oidc)
        throw refusal(
          'login/not-begun',
          'This login was not begun in this browser, took too long, or was followed by another.',
          'Log in again.',
        );
      const user = await this.provider.finish(answer, pending);
      if (!user) return this.sendToProvider(reply, await this.provider.begin({ mayGuess: false }), pending.returnTo);
      reply.clearCookie(this.cookie(request, 'login'), this.cookieOptions);
      await this.setCookie(reply, 'session', packed(user), durationMs(oidc.sessionLasts));
      return reply.redirect(pending.returnTo);
    });

    app.post('/auth/logout', async (request, reply) => {
      reply.clearCookie(this.cookie(request, 'session'), this.cookieOptions);
      return {};
    });

    app.post('/auth/code', async (request) => {
      const { exp: sessionEnds = 0, ...user } = await this.userOf(request);
      const { challenge } = parseInput(challengeSchema, request.body, 'the request');
      const contents = { user: packed(user), challenge, sessionEnds };
      return { code: await this.seals.seal('code', contents, secondsFromNow(LOGIN_MS)) };
    });

    app.post('/auth/token', async (request) => {
      const { code, verifier } = parseInput(tradeSchema, request.body, 'the request');
      const opened = await this.seals.open('code', code);
      if (opened?.challenge !== sha256(verifier).toString('base64url'))
        throw refusal('login/bad-code', 'The code is not for this command, or is too old.', 'Run `pawl login` again.');
      const { user, sessionEnds } = opened;
      const token = await this.seals.seal('session', user, sessionEnds);
      return { token, name: user.name, expiresAt: new Date(sessionEnds * 1000).toISOString() };
    });
  }

  private async sendToProvider(reply: FastifyReply, to: { url: URL; pending: PendingLogin }, returnTo: string) {
    await this.setCookie(reply, 'login', { ...to.pending, returnTo }, LOGIN_MS);
    return reply.redirect(to.url.href);
  }

  private isToken(given: string): boolean {
    return !this.provider && timingSafeEqual(sha256(given), sha256(this.token));
  }

  /** Browsers share cookies among the ports of a host. With `__Host-`, no neighbouring domain can set one. */
  private cookie({ port }: FastifyRequest, kind: string): string {
    return this.cookieOptions.secure ? `__Host-pawl-${kind}` : `pawl-${kind}-${port}`;
  }

  private get cookieOptions() {
    const secure = this.settings.url?.startsWith('https:') ?? false;
    return { path: '/', httpOnly: true, sameSite: 'lax', secure } as const;
  }

  private async setCookie<K extends keyof Contents>(reply: FastifyReply, kind: K, value: Contents[K], forMs: number) {
    const sealed = await this.seals.seal(kind, value, secondsFromNow(forMs));
    const name = this.cookie(reply.request, kind);
    const bytes = name.length + sealed.length;
    if (bytes > LONGEST_COOKIE)
      throw refusal(
        'login/too-many-groups',
        say`You are in so many of the groups that the roles name, that your session takes ${{ bytes }} bytes. A cookie holds ${LONGEST_COOKIE}.`,
        "Name fewer groups under roles in the console's configuration.",
      );
    reply.setCookie(name, sealed, this.cookieOptions);
  }
}
