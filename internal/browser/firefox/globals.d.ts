// Firefox gives these to privileged scripts, and publishes no types for them.
declare const Cc: any, Ci: any, ChromeUtils: any, IOUtils: any, Services: any;
