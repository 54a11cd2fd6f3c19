use std::cmp::Ordering;

use wdbg_cpu::{NamedRegister, RegisterKind};

use super::{Binary, Kind, Node, TypeName, Unary};
use crate::{
    Session,
    error::{Error, Result},
    values::{Class, Number, Place, Primitive, Type, Value},
};

#[derive(Clone, Copy)]
struct Evaluator<'a> {
    session: &'a Session,
    /// Under `sizeof` only types matter, so nothing is read or written.
    is_dry: bool,
    /// Where an error of the node at hand points.
    position: usize,
}

impl Session {
    /// The value, and the number that it holds.
    pub(in crate::expression) fn evaluate_cpp(&self, node: &Node) -> Result<(Value, Number)> {
        let evaluator = Evaluator { session: self, is_dry: false, position: node.1 };
        let value = evaluator.value(node)?;
        let number = if value.ty == Type::Void { 0.into() } else { evaluator.number(&value)? };
        Ok((value, number))
    }
}

impl Evaluator<'_> {
    fn value(self, Node(kind, position): &Node) -> Result<Value> {
        let this = Evaluator { position: *position, ..self };
        match &**kind {
            Kind::Literal(ty, number) => Ok(this.make(*ty, *number)),
            Kind::Register(name) => this.register(name),
            Kind::Symbol(name) => Err(this.untyped(name)),
            Kind::Masm(_) if this.is_dry => Ok(Value::default()),
            Kind::Masm(expression) => this.session.evaluate(expression).map(Value::unsigned),
            Kind::Unary(operator, operand) => this.unary(*operator, this.value(operand)?),
            Kind::Binary(operator @ (Binary::And | Binary::Or), left, right) => {
                let left = this.is_true(left)?;
                Ok(this.truth(if left == (*operator == Binary::Or) { left } else { this.is_true(right)? }))
            }
            Kind::Binary(Binary::Sequence, left, right) => this.value(left).and_then(|_| this.value(right)),
            Kind::Binary(operator, left, right) => {
                this.binary(*operator, &this.value(left)?, &this.value(right)?)
            }
            Kind::Assign { operator, target, value, yields_old } => {
                this.assign(*operator, this.value(target)?, this.value(value)?, *yields_old)
            }
            Kind::Choice(condition, then, otherwise) => {
                this.value(if this.is_true(condition)? { then } else { otherwise })
            }
            Kind::Cast(ty, operand) => this.cast(this.resolve(ty)?, &this.value(operand)?),
            Kind::SizeOfType(ty) => Ok(this.size_of(&this.resolve(ty)?)),
            Kind::SizeOf(operand) => Ok(this.size_of(&Evaluator { is_dry: true, ..this }.value(operand)?.ty)),
            Kind::Index(array, index) => {
                let array = this.value(array)?;
                array.ty.item().ok_or(this.error("Type is not an array or pointer for operator[]"))?;
                this.unary(Unary::Dereference, this.binary(Binary::Add, &array, &this.value(index)?)?)
            }
            Kind::Member { is_indirect, of } => Err(this.error(match this.value(of)?.ty.item() {
                None if *is_indirect => "Type is not pointer for operator->",
                _ => "Type is not struct/class/union for operator.",
            })),
        }
    }

    fn register(self, name: &str) -> Result<Value> {
        let session = self.session;
        let value = match NamedRegister::find(session.arch(), name) {
            Some(register) => {
                let is_whole = register.kind == RegisterKind::Whole;
                let size =
                    if is_whole { u64::from(register.bits / 8) } else { session.arch().pointer_size() };
                session.register(name)?.map(|bits| self.make(Primitive::integer(size, false), bits.into()))
            }
            None => session.pseudo_register(name)?,
        };
        value.ok_or(self.error("Bad register error at"))
    }

    fn untyped(self, name: &str) -> Error {
        match self.session.symbol(name, self.position) {
            Ok(_) if self.session.modules.named(name).is_none() => {
                format!("The type of {name} is not known: types are not read from PDBs. Write @@({name}) for its address.").into()
            }
            Err(Error::Cancelled) => Error::Cancelled,
            _ => self.error("Couldn't resolve error at"),
        }
    }

    fn resolve(self, name: &TypeName) -> Result<Type> {
        let base = Type::built_in(&name.base, self.session.arch());
        let base = base.ok_or(Error::At("Couldn't resolve error at", name.position))?;
        let ty = (0..name.pointers).fold(base, |ty, _| ty.pointer());
        Ok(name.count.into_iter().fold(ty, |ty, count| Type::Array(ty.into(), count)))
    }

    fn cast(self, ty: Type, value: &Value) -> Result<Value> {
        let is_float_of_pointer = ty.class() == Some(Class::Float) && value.ty.item().is_some();
        if is_float_of_pointer || matches!(ty, Type::Void | Type::Array(..)) {
            return Err(self.conflict());
        }
        Ok(self.make(ty, self.number(value)?))
    }

    fn unary(self, operator: Unary, operand: Value) -> Result<Value> {
        let arithmetic =
            || Ok::<_, Error>((operand.ty.primitive().ok_or(self.conflict())?, self.number(&operand)?));
        Ok(match operator {
            Unary::Not => self.truth(!self.number(&operand)?.is_true()),
            Unary::Plus => arithmetic().map(|(ty, number)| self.make(ty, number))?,
            Unary::Negate => match arithmetic()? {
                (ty, Number::Integer(value)) => self.make(ty, Number::Integer(-value)),
                (ty, Number::Float(value)) => self.make(ty, Number::Float(-value)),
            },
            Unary::Complement => match arithmetic()? {
                (ty, Number::Integer(value)) => self.make(ty, Number::Integer(!value)),
                _ => return Err(self.conflict()),
            },
            Unary::Dereference => {
                let ty = operand.ty.item().ok_or(self.error("No pointer for operator*"))?.clone();
                Value { ty, place: Place::Memory(self.number(&operand)?.integer() as u64) }
            }
            Unary::AddressOf => match operand.place {
                Place::Memory(address) => self.make(operand.ty.pointer(), address.into()),
                Place::Bits(_) => return Err(self.error("No address for operator&")),
            },
        })
    }

    fn binary(self, operator: Binary, left: &Value, right: &Value) -> Result<Value> {
        let (a, b) = (self.number(left)?, self.number(right)?);
        let Some((left_type, right_type)) = left.ty.primitive().zip(right.ty.primitive()) else {
            return self.pointer_arithmetic(operator, (&left.ty, a), (&right.ty, b)).ok_or(self.conflict());
        };
        let is_shift = matches!(operator, Binary::ShiftLeft | Binary::ShiftRight);
        let ty = left_type.common(if is_shift && right_type.class != Class::Float {
            left_type
        } else {
            right_type
        });
        let (a, b) =
            (self.number(&self.make(ty, a))?, if is_shift { b } else { self.number(&self.make(ty, b))? });
        let result = match (operator, a, b) {
            (Binary::Compare(holds), Number::Integer(a), Number::Integer(b)) => {
                return Ok(self.compare(holds, Some(a.cmp(&b))));
            }
            (Binary::Compare(holds), ..) => return Ok(self.compare(holds, a.float().partial_cmp(&b.float()))),
            (Binary::Divide | Binary::Remainder, ..) if !b.is_true() && !self.is_dry => {
                return Err(self.error("Operand error at"));
            }
            (_, Number::Integer(a), Number::Integer(b)) => {
                integer_arithmetic(operator, a, b).map(Number::Integer)
            }
            _ => float_arithmetic(operator, a.float(), b.float()).map(Number::Float),
        };
        Ok(self.make(ty, result.ok_or(self.conflict())?))
    }

    fn pointer_arithmetic(
        self,
        operator: Binary,
        left: (&Type, Number),
        right: (&Type, Number),
    ) -> Option<Value> {
        let ((left, Number::Integer(a)), (right, Number::Integer(b))) = (left, right) else { return None };
        let arch = self.session.arch();
        let step = |item: &Type| Some(i128::from(item.size(arch))).filter(|&size| size != 0);
        let moved = |item: &Type, address: i128, count: i128| {
            Some(self.make(
                item.clone().pointer(),
                Number::Integer(address.wrapping_add(count.wrapping_mul(step(item)?))),
            ))
        };
        match (operator, left.item(), right.item()) {
            (Binary::Compare(holds), ..) => {
                Some(self.compare(holds, Some(arch.truncate(a as u64).cmp(&arch.truncate(b as u64)))))
            }
            (Binary::Add, Some(item), None) => moved(item, a, b),
            (Binary::Add, None, Some(item)) => moved(item, b, a),
            (Binary::Subtract, Some(item), None) => moved(item, a, -b),
            (Binary::Subtract, Some(item), Some(other)) if item == other => {
                Some(self.make(
                    Primitive::integer(arch.pointer_size(), true),
                    Number::Integer((a - b) / step(item)?),
                ))
            }
            _ => None,
        }
    }

    fn assign(
        self,
        operator: Option<Binary>,
        target: Value,
        value: Value,
        yields_old: bool,
    ) -> Result<Value> {
        let Place::Memory(address) = target.place else { return Err(self.conflict()) };
        let old = self.cast(target.ty.clone(), &target)?;
        let value = operator.map_or(Ok(value.clone()), |operator| self.binary(operator, &old, &value))?;
        let new = self.cast(target.ty, &value)?;
        if let (Place::Bits(bits), false) = (new.place, self.is_dry) {
            self.session
                .write_memory(address, &bits.to_le_bytes()[..new.ty.size(self.session.arch()) as usize])?;
        }
        Ok(if yields_old { old } else { new })
    }

    fn number(self, value: &Value) -> Result<Number> {
        let value = match value.place {
            _ if value.ty == Type::Void => return Err(self.conflict()),
            Place::Memory(_) if self.is_dry => &Value { place: Place::Bits(0), ..value.clone() },
            _ => value,
        };
        value.number(self.session.arch(), self.session.memory()?).ok_or(self.error("Memory access error at"))
    }

    fn is_true(self, node: &Node) -> Result<bool> {
        Ok(self.number(&self.value(node)?)?.is_true())
    }

    /// Of the comparisons, only `!=` holds for what is not a number.
    fn compare(self, holds: [bool; 3], order: Option<Ordering>) -> Value {
        self.truth(order.map_or(holds[0] && holds[2], |order| holds[(order as i8 + 1) as usize]))
    }

    fn size_of(self, ty: &Type) -> Value {
        let arch = self.session.arch();
        self.make(Primitive::integer(arch.pointer_size(), false), ty.size(arch).into())
    }

    fn truth(self, holds: bool) -> Value {
        self.make(Primitive::BOOL, u64::from(holds).into())
    }

    fn make(self, ty: impl Into<Type>, number: Number) -> Value {
        Value::new(ty, number, self.session.arch())
    }

    fn conflict(self) -> Error {
        self.error("Type conflict error at")
    }

    fn error(self, what: &'static str) -> Error {
        Error::At(what, self.position)
    }
}

fn integer_arithmetic(operator: Binary, a: i128, b: i128) -> Option<i128> {
    Some(match operator {
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a.checked_div(b).unwrap_or(0),
        Binary::Remainder => a.checked_rem(b).unwrap_or(0),
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::ShiftLeft => a << (b & 63),
        Binary::ShiftRight => a >> (b & 63),
        Binary::BitAnd => a & b,
        Binary::BitXor => a ^ b,
        Binary::BitOr => a | b,
        _ => return None,
    })
}

fn float_arithmetic(operator: Binary, a: f64, b: f64) -> Option<f64> {
    Some(match operator {
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        _ => return None,
    })
}
