//! The dashboard's page in a browser, and its demo.

mod demo;
mod flows;
mod hostile;
mod keyboard;
mod mounting;
mod site;
