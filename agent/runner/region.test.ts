import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

function printedBy(script, env) {
  const source = `import { adoptRegion, setDefaultLocale } from '${new URL('region.ts', import.meta.url).href}'; ${script}`;
  const { stdout, stderr } = spawnSync(process.execPath, ['--input-type=module', '-e', source], {
    env,
    encoding: 'utf8',
  });
  return stdout + stderr;
}

const usesLocale = `
  class Money extends Intl.NumberFormat {}
  const dates = [new Date(1e12), new Date(1.02e12), new Date(NaN)];
  console.log(JSON.stringify([
    dates.map((date) => [String(date), date.toTimeString(), date.toLocaleString(), date.toLocaleDateString([], { month: 'long' })]),
    [1234.5, 10n ** 7n, dates[0]].toLocaleString(), Float64Array.of(0.5).toLocaleString(),
    ['z', 'ä', 'ı', 'I', 'a'].sort((one, other) => one.localeCompare(other)), 'Iş'.toLocaleLowerCase(),
    (0.5).toLocaleString('fr'), (0.5).toLocaleString('tlh'), Intl.NumberFormat().format(1e6), new Money().format(1.5),
    new Money() instanceof Intl.NumberFormat, Intl.Collator.supportedLocalesOf('de'), new Intl.Locale('fr').language,
    new Intl.ListFormat().format(['a', 'b']), new Intl.DisplayNames(undefined, { type: 'region' }).of('DE'),
    new Intl.DateTimeFormat().resolvedOptions().locale, new Intl.DurationFormat().format({ hours: 2 }),
    Temporal.PlainDate.from('2024-03-01').toLocaleString(), Temporal.Duration.from('PT2H').toLocaleString(),
  ]));`;

test.each(['tr-TR', 'sv-SE', 'en-US', 'zh-Hant-TW'])(
  'where Node cannot start in %s, as on Windows, the built-ins answer as if it had',
  (locale) => {
    const native = printedBy(usesLocale, { TZ: 'Europe/Berlin', LC_ALL: locale });
    expect(JSON.parse(native)).toContain(locale);
    const onGermanPc = { TZ: 'Europe/Berlin', LC_ALL: 'de-DE' };
    expect(printedBy(`setDefaultLocale('${locale}'); ${usesLocale}`, onGermanPc)).toBe(native);
  },
);

test.each(['Mars/Olympus', '+05:30'])('the zone %s is refused, and not taken for UTC', (zone) => {
  const printed = printedBy('adoptRegion()', { TZ: zone, IDLEGRID_TIMEZONE: zone });
  expect(printed).toContain(`does not know the time zone ${zone}.`);
});
