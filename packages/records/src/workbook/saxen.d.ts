// The library comes without types. These are the parts that are used.
declare module 'saxen' {
  export class Parser {
    on(event: 'openTag', listener: (name: string, attributes: () => Record<string, string>) => void): void;
    on(event: 'closeTag' | 'text' | 'cdata', listener: (value: string) => void): void;
    on(event: 'error' | 'warn', listener: (error: Error) => void): void;
    write(xml: string): void;
    end(): void;
  }
}
